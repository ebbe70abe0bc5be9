import pytest

from tests.deploy.test_manifests import BIN, DEPLOY, DOCKERFILE, read, succeed
from tests.deploy.test_monitoring import promtool

pytestmark = pytest.mark.slow

JOB = DEPLOY / "kubernetes" / "retrain.yaml"


def test_the_job_follows_the_schema_and_gives_real_options(assay):
    assert "passed for resource" in succeed(BIN / "kubernetes-validate", "--strict", JOB)
    assert " AS trainer\n" in DOCKERFILE
    pod = read(JOB)[0]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    for container in (*pod["initContainers"], *pod["containers"]):
        # The arguments are taken, and the first thing to fail is a file that only the pod has.
        assert "No such file" in assay(*container["args"]).err


def test_the_drift_alert_fires_for_a_fallen_model():
    promtool("test", "rules", "learning_test.yml")
