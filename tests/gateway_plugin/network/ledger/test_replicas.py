import pytest

from benchmarks.network.replicas import CONFIG, kill_in_mid_settlement
from tests.support.gateway import CHEAP, model
from tests.support.network import call
from tests.support.processes import wait_for
from tests.support.quiz import QUESTIONS, honest

pytestmark = pytest.mark.slow


def test_a_replica_killed_in_mid_settlement_loses_nothing_and_pays_once(cluster, start_gateway):
    url = cluster.new_database()
    victim, survivor = (start_gateway(CONFIG, LEDGER=url) for _ in range(2))
    assert kill_in_mid_settlement(victim, survivor, url, epoch=1, requests=6) == (0, 0)


def test_a_lost_database_fails_no_request_and_the_work_is_entered_later(
    cluster, start_gateway, start_node, assay, monkeypatch
):
    monkeypatch.setenv("LEDGER", cluster.new_database())
    node = start_node(honest)
    network = {"allowed_urls": [f"http://127.0.0.1:{node.port}"], "lease_seconds": 600}
    settings = {"models": {CHEAP: model()}, "network": network, "judging": {"sample_rate": 1}}
    gateway = start_gateway(CONFIG | settings)
    call(gateway, "Register", node="a", url=node.url, models=[{"model": CHEAP}])
    cluster.crash()
    try:
        wait_for(lambda: gateway.metric("assay_ledger_up") == 0)
        assert {gateway.chat(question, CHEAP).status for question in QUESTIONS[:10]} == {200}
        assert "cannot be used" in assay("nodes", "list", "--config", gateway.config_path).err
    finally:
        cluster.start()
    wait_for(lambda: call(gateway, "ListNodes").standings[0].scores == 10)
    settled = assay("rewards", "settle", "--budget", 7, "--json", "--config", gateway.config_path)
    assert [(one["jobs"], one["amount"]) for one in settled.json()["payouts"]] == [(10, 7)]
