import pytest
import yaml

from assay import GatewayError
from gateway_plugin.artifacts.artifact import JUDGE
from tests.support.artifacts import republish
from tests.support.gateway import CHEAP, DEAR, model
from tests.support.load import under_load
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow


def serving(gateway):
    return gateway.client.route("What is 2 + 2?").artifact_version


def test_twenty_publishes_under_load_one_corrupt_fail_no_request(start_gateway):
    gateway = start_gateway()
    good = {serving(gateway)}
    with under_load(lambda: serving(gateway)) as seen:
        for number in range(20):
            version = republish(gateway.artifacts, corrupt=number == 10)
            if number == 10:
                wait_for(lambda: gateway.metric("assay_artifact_refused", kind="router") == 1)
                assert serving(gateway) in good
            else:
                good.add(version)
                if number % 3 == 0:
                    wait_for(lambda version=version: serving(gateway) == version)
        wait_for(lambda: version in seen)
    assert len(set(seen)) >= 8
    assert set(seen) <= good
    assert gateway.metric("assay_artifact_load_failures_total", kind="router") == 1
    assert gateway.metric("assay_artifact_info", version=version) == 1


def test_a_judge_is_swapped_under_load(start_gateway):
    gateway = start_gateway()
    with under_load(lambda: gateway.client.score("Why?", "Because.").artifact_version) as seen:
        wait_for(lambda: seen)
        version = republish(gateway.artifacts, JUDGE)
        wait_for(lambda: version in seen)
    assert len(set(seen)) == 2


def test_pin_canary_and_rollback(start_gateway, assay):
    gateway = start_gateway({"routing": {"canary_share": 0.3}})
    client, starter = gateway.client, serving(gateway)
    first = republish(gateway.artifacts)
    assert client.pin("router", first) == first

    second = republish(gateway.artifacts)
    wait_for(lambda: gateway.metric("assay_artifact_info", kind="router_canary", version=second))
    versions = [client.route(f"What is {number} + 2?").artifact_version for number in range(200)]
    assert set(versions) == {first, second}
    assert 35 < versions.count(second) < 85

    broken = republish(gateway.artifacts, corrupt=True)
    with pytest.raises(GatewayError, match=r"FAILED_PRECONDITION.*checksum"):
        client.pin("router", broken)
    with pytest.raises(GatewayError, match="NOT_FOUND"):
        client.pin("router", "../judge")
    assert client.pin("router", None) == second
    assert client.roll_back("router") == first
    states = [(one.serving, one.withheld, bool(one.error)) for one in client.versions("router")]
    assert states[:3] == [(False, True, True), (False, True, False), (True, False, False)]

    store = ("--artifacts", gateway.artifacts)
    assert assay("artifacts", "rollback", "router", *store).out.strip() == starter
    wait_for(lambda: serving(gateway) == starter)
    assert assay("artifacts", "release", "router", second, *store).code == 0
    wait_for(lambda: serving(gateway) == second)
    listed = assay("artifacts", "list", "--json", *store).json()["versions"]
    assert [one["version"] for one in listed if one["withheld"]] == [broken, first]


def test_a_configuration_is_swapped_whole_and_a_bad_one_changes_nothing(start_gateway, start_node):
    node = start_node()
    gateway = start_gateway({"models": {CHEAP: model(("old", node))}})

    def placed():
        headers = gateway.chat().headers
        return headers["x-assay-model"], headers["x-assay-node"]

    with under_load(placed) as seen:
        wait_for(lambda: seen)
        for count, bad in enumerate(["", "models: {mystery: {cost_weight: 1}}"], 1):
            gateway.config_path.write_text(bad)
            wait_for(lambda count=count: gateway.log().count("old configuration stays") == count)
        assert gateway.metric("assay_config_refused") == 1

        # As Kubernetes updates a ConfigMap: by swapping a link.
        target, link = (gateway.config_path.with_name(name) for name in ("data.yaml", "link"))
        target.write_text(yaml.safe_dump({"models": {DEAR: model(("new", node))}}))
        link.symlink_to(target)
        link.replace(gateway.config_path)
        wait_for(lambda: (DEAR, "new") in seen)
    assert set(seen) == {(CHEAP, "old"), (DEAR, "new")}
    assert gateway.metric("assay_config_refused") == 0
