from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from gateway_plugin.config.network import LedgerConfig, ReputationConfig, RewardsConfig
from gateway_plugin.errors import Conflict, InvalidInput, NotFound, Unavailable
from gateway_plugin.network.ledger import epochs, journal, statements
from gateway_plugin.network.ledger.journal import Record, Texts
from gateway_plugin.network.ledger.retention import prune
from gateway_plugin.network.reputation.standing import Score
from gateway_plugin.network.rewards.tallies import Work
from gateway_plugin.storage import migrations
from gateway_plugin.storage.postgres import Postgres
from gateway_plugin.storage.sqlite import Sqlite

POLICY = RewardsConfig()


def post(ledger, now=1.0, texts=None, **scores):
    work = [Work("m", node, answers=1) for node in scores]
    records = [
        Record(Score("r", "m", node, "v1", one), texts, True) for node, one in scores.items()
    ]
    journal.post(ledger, work, {}, records, ReputationConfig(), now)


@contextmanager
def writing(connect):
    with closing(connect()) as database, database.transaction(write=True) as transaction:
        yield transaction


def test_an_epoch_is_settled_once_and_as_previewed(ledger):
    post(ledger, good=9.0, bad=3.0)
    budget = epochs.LARGEST_AMOUNT
    preview = epochs.preview(ledger, budget, POLICY)
    first = epochs.settle(ledger, budget, POLICY, None, 2.0)
    assert first.payouts == preview.payouts
    assert [one.node for one in first.payouts] == ["good", "bad"]
    with pytest.raises(Conflict, match="nothing to settle"):
        epochs.settle(ledger, budget, POLICY, None, 2.0)

    post(ledger, late=5.0)
    assert epochs.settle(ledger, budget, POLICY, 1, 3.0) == first
    with pytest.raises(Conflict, match="was settled with a budget"):
        epochs.settle(ledger, 5, POLICY, 1, 3.0)
    with pytest.raises(NotFound, match="the open one is 2"):
        epochs.settle(ledger, 5, POLICY, 3, 3.0)
    with pytest.raises(InvalidInput):
        epochs.settle(ledger, 0, POLICY, 2, 3.0)
    assert [(one.node, one.amount) for one in epochs.settle(ledger, 5, POLICY, 2, 3.0).payouts] == [
        ("late", 5)
    ]


def test_writers_that_race_lose_nothing_and_pay_once(connect):
    def work_and_settle(_):
        with writing(connect) as ledger:
            post(ledger, a=5.0)
        with writing(connect) as ledger:
            return epochs.settle(ledger, 100, POLICY, 1, 2.0)

    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(work_and_settle, range(6))
    assert others == [first] * 5
    with writing(connect) as ledger:
        payouts = first.payouts + epochs.preview(ledger, 1, POLICY).payouts
        assert sum(one.jobs for one in payouts) == 6
        assert [entry.amount for entry in statements.statement(ledger, "a")] == [100]


def test_verification_finds_a_changed_payout_or_score(ledger):
    post(ledger, a=9.0, b=3.0)
    epochs.settle(ledger, 100, RewardsConfig(alpha=3), None, 2.0)
    assert epochs.discrepancies(ledger, 1) == []
    ledger.run("UPDATE payouts SET amount = 1 WHERE node = 'a'")
    ledger.run("UPDATE scores SET adjusted = 1 WHERE node = 'b'")
    paid, scored = epochs.discrepancies(ledger, 1)
    assert "node a was paid 1" in paid
    assert "scores of b" in scored


def test_statements_and_corrections_outlive_retention(ledger):
    texts = Texts("a\0b?", "100%")
    for day in range(5):
        post(ledger, now=86400.0 * day, texts=texts, a=7.0)
    epochs.settle(ledger, 100, POLICY, None, 5.0)
    for _ in range(2):
        statements.correct(ledger, 1, "a", -30, "billed twice", 6.0)
    with pytest.raises(Conflict, match="already has that reason"):
        statements.correct(ledger, 1, "a", -31, "billed twice", 6.0)
    with pytest.raises(NotFound, match="no payout"):
        statements.correct(ledger, 1, "b", 1, "typo", 6.0)

    prune(ledger, LedgerConfig(max_records=3), now=86400.0 * 5)
    assert [one.texts for one in journal.latest_scores(ledger, "a", 9)] == [texts] * 3
    prune(ledger, LedgerConfig(), now=86400.0 * 40)
    assert journal.latest_scores(ledger, "a", 9) == []
    entries = statements.statement(ledger, "a")
    assert [(one.amount, one.reason) for one in entries] == [(100, ""), (-30, "billed twice")]
    assert epochs.discrepancies(ledger, 1) == []


def test_a_migration_is_whole_keeps_the_data_and_shuts_out_older_releases(connect, monkeypatch):
    with writing(connect) as ledger:
        post(ledger, a=7.0)
    released, step = migrations.STEPS, "ALTER TABLE work ADD COLUMN note TEXT"
    monkeypatch.setattr(migrations, "STEPS", (*released, f"{step}; nonsense"))
    with pytest.raises(Unavailable), writing(connect):
        pass
    monkeypatch.setattr(migrations, "STEPS", (*released, step))
    with writing(connect) as ledger:
        assert ledger.run("SELECT node, note FROM work") == [("a", None)]
    monkeypatch.setattr(migrations, "STEPS", released)
    with pytest.raises(Conflict, match="upgrade Assay"), writing(connect):
        pass


def test_a_full_disk_takes_back_the_whole_posting(tmp_path):
    def connect():
        return Sqlite(tmp_path / "ledger.sqlite3")

    with pytest.raises(Unavailable, match="full"), writing(connect) as ledger:
        ledger.run("PRAGMA max_page_count = 1")
        post(ledger, texts=Texts("long " * 10_000, ""), a=7.0)
    with writing(connect) as ledger:
        assert epochs.preview(ledger, 1, POLICY).payouts == []


def test_a_bad_url_is_refused_without_its_password():
    with pytest.raises(InvalidInput) as refusal:
        Postgres("postgres:/user:hunter2@host")
    assert "hunter2" not in str(refusal.value)
