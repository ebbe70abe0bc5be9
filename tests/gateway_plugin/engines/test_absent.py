import psutil

from tests.support.gateway import CHEAP, model
from tests.support.quiz import QUESTIONS, honest


def test_a_gateway_without_judges_routes_and_scores_nothing(start_node, start_gateway):
    nodes = {"a": start_node(honest), "b": start_node(honest)}
    config = {
        "models": {CHEAP: model(*nodes.items())},
        "engines": {"judging": "none"},
        "judging": {"sample_rate": 1.0},
        "network": {"audits": {"fan_out_share": 1}},
    }
    gateway = start_gateway(config)
    assert {gateway.chat(question).status for question in QUESTIONS[:5]} == {200}

    refused = gateway.request("/v1/score", {"query": "Is it warm?", "output": "It is."})
    assert refused.status == 503
    assert b"engines.judging" in refused.body
    assert gateway.request("/readyz").status == 200
    assert sum(len(node.received) for node in nodes.values()) == 5
    assert "unscored" not in gateway.log()
    assert not psutil.Process(gateway.process.pid).children()
