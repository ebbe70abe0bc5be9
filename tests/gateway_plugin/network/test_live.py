import csv
import io
import json
from collections import Counter

import pytest
from aiohttp import web

from tests.support.gateway import CHEAP, model
from tests.support.processes import wait_for
from tests.support.quiz import ANSWERS, QUESTIONS, honest, off_topic

pytestmark = pytest.mark.slow

CHEAT = "=cheat"


def served_by(gateway, questions, **options):
    replies = [gateway.chat(question, CHEAP, **options) for question in questions]
    assert {reply.status for reply in replies} == {200}
    return Counter(reply.headers["x-assay-node"] for reply in replies)


def test_a_cheat_loses_its_traffic_and_its_pay(start_node, start_gateway, assay, monkeypatch):
    nodes = [("a", start_node(honest)), ("b", start_node(honest)), (CHEAT, start_node(off_topic))]
    config = {"models": {CHEAP: model(*nodes)}, "judging": {"sample_rate": 1.0}}
    gateway = start_gateway(config)
    monkeypatch.setenv("ASSAY_HOME", str(gateway.home))
    served = served_by(gateway, QUESTIONS)
    wait_for(lambda: gateway.metric("assay_node_state", node=CHEAT, state="quarantined"))
    later = served_by(gateway, QUESTIONS)
    assert later[CHEAT] < 10
    assert min(later["a"], later["b"]) > 70
    assert gateway.metric("assay_node_flagged") == 1

    preview = assay("rewards", "preview", "--budget", 1000, "--json").json()
    assert (preview["epoch"], preview["settled"]) == (1, False)
    gateway.process.terminate()
    gateway.process.wait()
    payouts = assay("rewards", "settle", "--budget", 1000, "--json").json()["payouts"]
    assert {one["node"]: one["jobs"] for one in payouts} == served + later
    assert sum(one["amount"] for one in payouts) == 1000
    each = {one["node"]: one["amount"] / one["jobs"] for one in payouts}
    assert each[CHEAT] < 0.7 * min(each["a"], each["b"])
    assert assay("rewards", "verify", 1).code == 0
    assert "nothing to settle" in assay("rewards", "settle", "--budget", 1000).err

    rows = {
        row["node"]: row for row in csv.DictReader(io.StringIO(assay("nodes", "list", "--csv").out))
    }
    assert "points below" in rows[f"'{CHEAT}"]["evidence"]
    assert b"capital" not in (gateway.home / "ledger.sqlite3").read_bytes()

    again = start_gateway(config, ASSAY_HOME=gateway.home)
    assert again.metric("assay_node_weight", node=CHEAT) < 0.05
    assert assay("nodes", "ban", "a").code == assay("nodes", "pardon", CHEAT).code == 0
    wait_for(lambda: again.metric("assay_node_state", node=CHEAT, state="probation"))
    assert "a" not in served_by(again, QUESTIONS[:30])


def test_audits_keep_to_their_budget_and_to_a_keys_wishes(
    start_node, start_gateway, assay, monkeypatch, tmp_path
):
    def fail_on_spain(body):
        return web.Response(status=500) if "Spain" in str(body) else honest(body)

    nodes = {"a": start_node(honest), "b": start_node(honest), "c": start_node(fail_on_spain)}
    keys = [
        {"name": "open", "key_env": "OPEN", "roles": ["admin"]},
        {"name": "private", "key_env": "PRIVATE", "fan_out": False},
    ]
    config = {
        "models": {CHEAP: model(*nodes.items())},
        "keys": keys,
        "judging": {"sample_rate": 1.0},
        "ledger": {"store_text": True},
        "network": {"audits": {"fan_out_share": 1}},
    }
    gateway = start_gateway(config, OPEN="open", PRIVATE="private")
    monkeypatch.setenv("ASSAY_HOME", str(gateway.home))

    def asked(question):
        return [
            one.body for node in nodes.values() for one in node.received if question in str(one)
        ]

    def scores():
        found = [assay("nodes", "scores", name, "--json") for name in nodes]
        return [score for one in found if one.code == 0 for score in one.json()["scores"]]

    france, spain, italy, germany, japan, egypt = QUESTIONS[:6]
    served_by(gateway, [italy], key="private")
    served_by(gateway, [germany], key="open", tools=[{"type": "function"}])
    served_by(gateway, [france], key="open", stream=True)
    served_by(gateway, [spain], key="open")
    wait_for(lambda: len(scores()) == 7)
    assert (len(asked(italy)), len(asked(germany))) == (1, 1)
    assert asked(france) == [asked(france)[0]] * 3
    stored = Counter(
        (one["texts"] and one["texts"]["query"], one["stratum"].split("/")[0]) for one in scores()
    )
    assert stored == {
        (None, "alone"): 1,
        (germany, "alone"): 1,
        (france, "peers"): 3,
        (spain, "peers"): 2,
    }

    known = tmp_path / "known.jsonl"
    known.write_text(json.dumps({"query": japan, "reference": ANSWERS[japan]}), encoding="utf-8")
    audits = {"known_share": 1, "known_answers": str(known)}
    gateway.reconfigure(config | {"network": {"audits": audits}})
    served_by(gateway, [egypt], key="open")
    wait_for(lambda: [one for one in scores() if one["stratum"].startswith("known")])
    assert len(asked(japan)) == 1

    gateway.reconfigure(config | {"network": {"audits": audits | {"usd_per_hour": 1e-9}}})
    served_by(gateway, [egypt], key="open")
    assert gateway.metric("assay_audits_total", result="over_budget") == 1
    assert gateway.metric("assay_audit_spend_usd_total") > 0
