import hashlib

import pytest

from tests.support.gateway import CHEAP, DEAR, Gateway, model
from tests.support.node import Node
from tests.support.processes import wait_for

KEYS = {"app": {}, "other": {}, "private": {"fan_out": False}}
ANSWER = {"query": "Why?", "output": "Because."}


@pytest.fixture(scope="module")
def config():
    with Node() as node:
        yield {
            "models": {CHEAP: model(("a", node), ("b", node)), DEAR: model(("c", node), price=20)},
            "keys": [
                {"name": name, "sha256": hashlib.sha256(name.encode()).hexdigest(), **more}
                for name, more in KEYS.items()
            ],
            "learning": {"enabled": True, "exploration": 1.0},
            "judging": {"sample_rate": 1.0},
            "network": {"audits": {"fan_out_share": 1.0}},
        }


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, config):
    with Gateway(tmp_path_factory.mktemp("gateway"), config, "--workers", 2) as gateway:
        yield gateway


@pytest.fixture
def stored(assay, gateway, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(gateway.home))
    return lambda: {line["prompt"]: line["served"] for line in assay("traffic").lines()}


def rate(gateway, reply, key, **more):
    body = {"request_id": reply.headers["x-request-id"], "score": 8, **more}
    return gateway.request("/v1/feedback", body, key)


@pytest.mark.slow
def test_requests_are_stored_with_scores_peers_and_feedback(gateway, stored):
    replies = {
        text: gateway.chat(text, key="app") for text in map("Name {} seas.".format, range(12))
    }
    for reply in replies.values():
        assert rate(gateway, reply, "app").status == 200
    nodes = {CHEAP: {"a", "b"}, DEAR: {"c"}}
    for text, reply in replies.items():
        chosen = reply.headers["x-assay-model"]
        wait_for(lambda: stored()[text]["judged"].keys() == nodes[chosen])  # noqa: B023
        found = stored()[text]
        assert (found["model"], found["propensity"], found["feedback"]) == (chosen, 0.5, 0.8)
    assert {reply.headers["x-assay-model"] for reply in replies.values()} == {CHEAP, DEAR}


def test_private_keys_and_named_models_leave_nothing(gateway, stored):
    for key, name in (("private", "auto"), ("app", CHEAP)):
        assert rate(gateway, gateway.chat("A secret.", name, key), key).status == 404
    assert rate(gateway, gateway.chat("No secret.", key="app"), "app").status == 200
    assert "A secret." not in stored()


def test_a_key_rates_its_own_requests_and_never_teaches_the_judges(gateway):
    reply = gateway.chat(key="app")
    assert rate(gateway, reply, "other").status == 404
    assert rate(gateway, reply, "app", score=11).status == 400
    assert rate(gateway, reply, "app", answer=ANSWER).status == 400
    assert gateway.request("/v1/feedback", {"answer": ANSWER, "score": 1}, "app").status == 403
    assert not rate(gateway, reply, "app").json().get("weights")


@pytest.mark.slow
def test_nothing_is_stored_by_default_yet_drift_is_watched(
    assay, start_gateway, start_node, monkeypatch
):
    node = start_node(lambda body: " ")
    gateway = start_gateway({"models": {DEAR: model(("c", node))}, "judging": {"sample_rate": 1}})
    for number in range(35):
        reply = gateway.chat(f"What is {number} plus 4?")
    assert b"learning.enabled" in rate(gateway, reply, None).body
    wait_for(lambda: gateway.metric("assay_model_shortfall", model=DEAR, source="judges") > 0.1)
    monkeypatch.setenv("ASSAY_HOME", str(gateway.home))
    assert "holds no traffic" in assay("traffic").err
