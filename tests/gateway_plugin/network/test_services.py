import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from assay import GatewayError
from benchmarks.network.churn import configuration, wave
from tests.support.gateway import CHEAP, Gateway, model
from tests.support.network import call, keys
from tests.support.node import Node
from tests.support.processes import ASSAY, environment, running, wait_for
from tests.support.quiz import ANSWERS, QUESTIONS, honest

KEYS, SECRETS = keys(boss="admin", alice="node", bob="node", hub="relay", eve="evaluator")
QUERY = QUESTIONS[0]


@pytest.fixture(scope="module")
def server():
    with Node(honest) as node:
        yield node


def settings(server, **network):
    allowed = {"allowed_urls": [f"http://127.0.0.1:{server.port}"], "lease_seconds": 600}
    models = {CHEAP: model(), "kept": model(("resident", server), routable=False)}
    return {"models": models, "keys": KEYS, "network": allowed | network}


@pytest.fixture(scope="module")
def gateway(server, tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("shared"), settings(server), **SECRETS) as started:
        yield started


def register(gateway, server, key="alice", **fields):
    fields = {"node": "gpu", "url": server.url, "models": [{"model": CHEAP}]} | fields
    return call(gateway, "Register", key, **fields)


def submit(gateway, request_id, **outputs):
    listed = [{"node": node, "output": output} for node, output in outputs.items()]
    fields = {"request_id": request_id, "model": CHEAP, "query": QUERY, "outputs": listed}
    return call(gateway, "SubmitOutputs", "hub", **fields)


def has_series(gateway, node):
    return any(one.labels.get("node") == node for one in gateway.samples())


def test_a_node_joins_works_leaves_and_is_paid(gateway, server):
    served = [{"model": CHEAP, "served_as": "mine"}]
    register(gateway, server, models=served, payout_account="0xA11CE", api_key="shh")
    assert gateway.chat(QUERY, CHEAP, key="boss").headers["x-assay-node"] == "gpu"
    asked = server.received[-1]
    assert (asked.body["model"], asked.headers["authorization"]) == ("mine", "Bearer shh")
    [standing] = call(gateway, "Heartbeat", "alice", node="gpu").standings
    assert standing.state == "probation"

    for name in ("Heartbeat", "Drain", "GetStatement"):
        with pytest.raises(GatewayError, match="belongs to another key"):
            call(gateway, name, "bob", node="gpu")
    call(gateway, "Drain", "alice", node="gpu")
    assert gateway.chat(QUERY, CHEAP, key="boss").status == 503
    assert not has_series(gateway, "gpu")
    with pytest.raises(GatewayError, match="register it again"):
        call(gateway, "Heartbeat", "alice", node="gpu")
    with pytest.raises(GatewayError, match="belongs to another key"):
        register(gateway, server, "bob")

    epoch = call(gateway, "Preview", "boss", budget=100).settlement.epoch
    settled = call(gateway, "Settle", "boss", epoch=epoch, budget=100).settlement
    [payout] = [one for one in settled.payouts if one.node == "gpu"]
    call(gateway, "Correct", "boss", epoch=epoch, node="gpu", amount=-5, reason="slow")
    entries = call(gateway, "GetStatement", "alice", node="gpu").entries
    assert [(one.amount, one.account) for one in entries] == [
        (payout.amount, "0xA11CE"),
        (-5, "0xA11CE"),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"key": "eve"}, "lacks the node role"),
        ({"url": "http://node.invalid/v1"}, "allowed_urls"),
        ({"url": ""}, "url"),
        ({"node": "resident"}, "the operator's nodes"),
        ({"node": "a\0b"}, "printable"),
        ({"models": []}, "must name"),
        ({"models": [{"model": "other"}]}, "no model"),
        ({"protocols": ["smoke"]}, "protocols"),
        ({"api_key": "a\r\nb"}, "printable ASCII"),
    ],
)
def test_a_bad_registration_says_what_is_wrong(gateway, server, fields, message):
    with pytest.raises(GatewayError, match=message):
        register(gateway, server, **fields)


def test_a_node_is_dropped_with_its_lease_or_its_key(gateway, server):
    register(gateway, server, "bob", node="revoked")
    assert has_series(gateway, "revoked")
    kept = [key for key in KEYS if key["name"] != "bob"]
    gateway.reconfigure(settings(server, lease_seconds=0.5) | {"keys": kept})
    assert not has_series(gateway, "revoked")
    register(gateway, server, node="silent")
    wait_for(lambda: not has_series(gateway, "silent"))
    gateway.reconfigure(settings(server))
    call(gateway, "Heartbeat", "alice", node="silent")
    wait_for(lambda: has_series(gateway, "silent"))
    call(gateway, "Drain", "boss", node="silent")
    call(gateway, "Drain", "boss", node="revoked")


@pytest.mark.slow
def test_an_evaluators_vote_becomes_the_score_and_earns_pay(gateway, server, assay, monkeypatch):
    gateway.reconfigure(settings(server, consensus={"share": 1, "panel": 1, "quorum": 1}))
    command = [*ASSAY, "evaluator", "--gateway", gateway.address, "--key-env", "EVE"]
    with running(command, env=environment(**SECRETS), stderr=subprocess.DEVNULL) as worker:
        wait_for(lambda: gateway.metric("assay_evaluator_trust", evaluator="eve"))
        submit(gateway, "voted-on", judged=ANSWERS[QUERY])
        wait_for(lambda: gateway.metric("assay_consensus_rounds_total", result="agreed"))
    assert worker.returncode == 0
    monkeypatch.setenv("ASSAY_HOME", str(gateway.home))
    [score] = assay("nodes", "scores", "judged", "--json").json()["scores"]
    assert (score["judge"], score["texts"]) == ("consensus", None)
    payouts = call(gateway, "Preview", "boss", budget=100).settlement.payouts
    assert [(one.role, one.amount) for one in payouts if one.node == "eve"] == [("evaluator", 20)]

    refused = subprocess.run(command, env=environment(EVE="alice"), capture_output=True)
    assert refused.returncode == 1
    assert b"lacks the evaluator role" in refused.stderr


@pytest.mark.slow
def test_a_submission_counts_once_and_survives_a_kill(server, start_gateway, assay, monkeypatch):
    gateway = start_gateway(settings(server), **SECRETS)
    right = ANSWERS[QUERY]
    outputs = {"a": right, "b": right, "c": right.replace("Paris", "Lyon"), "d": None}
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: submit(gateway, "r-1", **outputs), range(4)))
    assert sorted(reply.duplicate for reply in replies) == [False, True, True, True]
    assert all(reply.scores == replies[0].scores for reply in replies)
    assert replies[0].scores["a"].score > replies[0].scores["c"].score
    with pytest.raises(GatewayError, match="with other contents"):
        submit(gateway, "r-1", a="Something else.")
    listed = call(gateway, "ListNodes", "hub").standings
    assert {one.node: one.scores for one in listed} == dict.fromkeys("abc", 1) | {
        "d": 0,
        "resident": 0,
    }

    submit(gateway, "r-2", a=right, d=None)
    gateway.process.kill()
    monkeypatch.setenv("ASSAY_HOME", str(gateway.home))
    payouts = assay("rewards", "settle", "--budget", 100, "--json").json()["payouts"]
    counts = {one["node"]: (one["jobs"], one["failures"]) for one in payouts}
    assert counts == {"a": (2, 0), "b": (1, 0), "c": (1, 0), "d": (0, 2)}


@pytest.mark.slow
def test_nodes_come_and_go_under_load_and_leave_no_series(server, start_gateway):
    gateway = start_gateway(configuration(server))
    replies = wave(gateway, server, [f"node-{number}" for number in range(40)])
    assert {status for status, _ in replies} == {200}
    assert len({node for _, node in replies}) > 1
    assert {one.labels["node"] for one in gateway.samples() if "node" in one.labels} == {"resident"}
    with pytest.raises(GatewayError, match="has no `keys`"):
        call(gateway, "ListAssignments")
