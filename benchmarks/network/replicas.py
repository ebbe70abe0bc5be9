"""Two replicas on one PostgreSQL, one of them killed in mid-settlement, several times over.

python -m benchmarks.network.replicas
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from assay import GatewayError
from tests.support.gateway import CHEAP, Gateway, model
from tests.support.network import call
from tests.support.postgres import Cluster
from tests.support.processes import wait_for
from tests.support.quiz import ANSWERS, QUESTIONS

BUDGET = 1_000_003
CONFIG = {"models": {CHEAP: model()}, "ledger": {"url_env": "LEDGER"}}
_STALLED = (
    "SELECT 1 FROM pg_stat_activity "
    "WHERE wait_event_type = 'Lock' AND query LIKE 'INSERT INTO payouts%'"
)


def kill_in_mid_settlement(victim, survivor, url, epoch, requests):
    """The answers that were lost or counted twice, and what was paid beyond the budget."""
    for number, query in enumerate(QUESTIONS[:requests]):
        outputs = [{"node": name, "output": ANSWERS[query]} for name in "abc"]
        fields = {"request_id": f"{epoch}-{number}", "query": query, "outputs": outputs}
        first, second = (victim, survivor) if number % 2 else (survivor, victim)
        call(first, "SubmitOutputs", model=CHEAP, **fields)
        assert call(second, "SubmitOutputs", model=CHEAP, **fields).duplicate

    with (
        ThreadPoolExecutor() as pool,
        psycopg.connect(url, autocommit=True) as watcher,
        psycopg.connect(url) as blocker,
    ):
        # This stalls the victim after it has closed the epoch, and before it has paid anyone.
        blocker.execute("LOCK TABLE payouts IN EXCLUSIVE MODE")
        doomed = pool.submit(call, victim, "Settle", epoch=epoch, budget=BUDGET)
        wait_for(lambda: watcher.execute(_STALLED).fetchone())
        victim.process.kill()
        assert isinstance(doomed.exception(), GatewayError)

    settled, again = (call(survivor, "Settle", epoch=epoch, budget=BUDGET) for _ in range(2))
    assert settled == again
    entries = [
        entry for name in "abc" for entry in call(survivor, "GetStatement", node=name).entries
    ]
    paid = sum(entry.amount for entry in entries if entry.epoch == epoch)
    return 3 * requests - sum(one.jobs for one in settled.settlement.payouts), paid - BUDGET


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        url = cluster.new_database()
        with Gateway(Path(folder, "survivor"), CONFIG, LEDGER=url) as survivor:
            for epoch in range(1, 4):
                with Gateway(Path(folder, str(epoch)), CONFIG, LEDGER=url) as victim:
                    lost, overpaid = kill_in_mid_settlement(victim, survivor, url, epoch, 20)
                print(f"kill {epoch}: {lost} of 60 answers lost, {overpaid} paid over the budget")


if __name__ == "__main__":
    main()
