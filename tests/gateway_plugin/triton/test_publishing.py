"""New versions reach a running Triton, in poll and in explicit mode."""

import json
import os
import shutil
from pathlib import Path

import onnx
import pytest

from gateway_plugin.artifacts.artifact import JUDGE, ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.tiers import published_tiers
from gateway_plugin.judging.verdict import JudgeOptions, Submission
from tests.support.artifacts import republish
from tests.support.load import under_load
from tests.support.processes import wait_for
from tests.support.triton import Triton

pytestmark = pytest.mark.slow

ROW = Submission("Who wrote Emma?", "Jane Austen wrote Emma, and it came out in 1815.")
MODES = {
    "poll": ["--model-control-mode=poll", "--repository-poll-secs=1"],
    "explicit": ["--model-control-mode=explicit", "--load-model=*"],
}


@pytest.fixture(scope="module", params=MODES)
def triton(request, tmp_path_factory):
    with Triton(tmp_path_factory.mktemp("triton"), *MODES[request.param]) as server:
        server.mode = request.param
        server.store = Store(server.artifacts)
        server.top = published_tiers(server.store.versions(JUDGE)[-1])[-1]
        yield server


def publish_judge(triton, change):
    """The starter with `change` made to its top network, under sound checksums."""
    starter = triton.store.versions(JUDGE)[-1]

    def write(folder):
        shutil.copytree(starter.path, folder, dirs_exist_ok=True)
        change(folder / triton.top / "model.onnx")

    return triton.store.publish(JUDGE, write, starter.manifest, check=lambda _: None).version


def scaled_by(factor):
    def change(path):
        model = onnx.load(path)
        graph, make = model.graph, onnx.helper
        graph.initializer.append(make.make_tensor("factor", onnx.TensorProto.FLOAT, [], [factor]))
        graph.node.append(make.make_node("Mul", [graph.output[0].name, "factor"], ["scaled"]))
        graph.output[0].name = "scaled"
        onnx.save(model, path)

    return change


def score(triton, **options):
    options = [{"tier": triton.top, **options}]
    found = triton.infer("cascade", query=[ROW.query], output=[ROW.output], options=options)
    return json.loads(found["verdict"][0])["artifact_version"], found["score"][0]


def router_version(triton):
    return json.loads(triton.infer("router", prompt=[ROW.query])["decision"][0])["artifact_version"]


def embedded_score(triton, version):
    cascade = Cascade.load(triton.store.find(JUDGE, version))
    return cascade.judge([ROW], JudgeOptions(triton.top))[0].score


def refused(triton, model):
    return triton.metric("assay_triton_artifact_refused", model=model)


def test_judges_change_whole_and_fail_no_request(triton):
    with under_load(lambda: score(triton), threads=3) as results:

        def serves(version):
            seen = len(results)
            wait_for(lambda: version in dict(results[seen:]))
            return version

        versions = [serves(score(triton)[0])]
        versions += [serves(publish_judge(triton, scaled_by(factor))) for factor in (0.2, 0.6)]

        publish_judge(triton, lambda path: path.write_bytes(b"not a network"))
        republish(triton.artifacts, JUDGE, corrupt=True)
        wait_for(lambda: refused(triton, "cascade") == 2)
        assert score(triton)[0] == versions[2]

        assert triton.store.roll_back(JUDGE, versions[2], Cascade.load).version == versions[1]
        serves(versions[1])
        triton.store.pin(JUDGE, versions[0])
        serves(versions[0])

    expected = {version: embedded_score(triton, version) for version in versions}
    assert len(set(expected.values())) == 3, "a mix of versions would not show in the score"
    assert all(found == pytest.approx(expected[version], abs=1e-3) for version, found in results)
    # Here the networks serve one version for certain, while the cascade asks for another.
    wait_for(
        lambda: triton.metric(
            "assay_triton_artifact_serving", model=triton.top, version=versions[0]
        )
    )
    wait_for(lambda: triton.metric("assay_triton_artifact_serving", model=triton.top) == 1)
    named = score(triton, artifact_version=versions[2])
    assert named == (versions[2], pytest.approx(expected[versions[2]], abs=1e-3))


def test_routers_change_and_fail_no_request(triton):
    starter = router_version(triton)
    with under_load(lambda: router_version(triton)) as results:
        published = republish(triton.artifacts)
        wait_for(lambda: published in results)
        republish(triton.artifacts, corrupt=True)
        wait_for(lambda: refused(triton, "router") == 1)
        assert router_version(triton) == published
        triton.store.roll_back(ROUTER, published, lambda _: None)
        wait_for(lambda: router_version(triton) == starter)
    assert set(results) == {starter, published}


def test_tritons_own_reload_fails_no_request(triton):
    flag = next(part for part in triton.server.cmdline() if part.startswith("--model-repository"))
    models = ("cascade", triton.top)
    with under_load(lambda: score(triton)) as results:
        for model in models:
            loaded = f"successfully loaded '{model}'"
            before = triton.log().count(loaded)
            os.utime(Path(flag.partition("=")[2], model, "1", "model.py"))
            if triton.mode == "explicit":
                triton.client.load_model(model)
            wait_for(lambda: triton.log().count(loaded) > before)  # noqa: B023
        # The old instances take their series with them, and leave the new ones'.
        wait_for(lambda: triton.metric("assay_triton_artifact_serving", model="cascade") == 1)
        seen = len(results)
        wait_for(lambda: len(results) > seen + 5)
    assert len(set(results)) == 1
    wait_for(lambda: triton.metric("assay_triton_rows_total", model="cascade", outcome="ok"))
