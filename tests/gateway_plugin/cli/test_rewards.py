from contextlib import closing

import pytest

from gateway_plugin.config.network import LedgerConfig, ReputationConfig, RewardsConfig
from gateway_plugin.network.ledger import journal
from gateway_plugin.network.ledger.documents import POLICY
from gateway_plugin.network.rewards.tallies import Work
from gateway_plugin.storage.opening import open_database, sqlite_path


@pytest.fixture
def worked():
    work = [Work("small", "@a", answers=10), Work("large", "[b]b", answers=10)]
    with closing(open_database(LedgerConfig())) as database, database.transaction(write=True) as it:
        POLICY.put(it, RewardsConfig(rates={"large": 3}))
        journal.post(it, work, {}, [], ReputationConfig(), 1.0)


def test_pay_follows_the_gateways_policy_in_every_format(worked, assay):
    assert "[b]b   75" in assay("rewards", "preview", "--budget", 100).out
    settled = assay("rewards", "settle", "--budget", 100, "--csv")
    assert "'@a,25,node" in settled.out
    assert "epoch: 1" in settled.err
    retried = assay("rewards", "settle", "--budget", 100, "--epoch", 1, "--json").json()
    assert retried == assay("rewards", "show", 1, "--json").json()
    assert (
        assay("rewards", "correct", "@a", "--epoch", 1, "--amount", -5, "--reason", "x").code == 0
    )
    assert assay("rewards", "statement", "@a", "--json").json()["total"] == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rewards settle --budget -1", "from 1 to"),
        ("rewards settle --budget 99999999999999999999", "from 1 to"),
        ("rewards settle --budget 1.5", "--budget"),
        ("rewards settle --budget 5 --json --csv", "one of --json and --csv"),
        ("rewards show 1", "not settled"),
        ("rewards statement nobody", "no payout"),
        ("nodes ban nobody", "knows no node"),
        ("nodes drain @a", "no node has registered"),
        ("evaluator --key-env UNSET_KEY", "UNSET_KEY"),
    ],
)
def test_a_mistake_is_named_and_settles_nothing(worked, assay, arguments, message):
    outcome = assay(*arguments.split())
    assert outcome.code != 0
    assert message in outcome.err
    assert assay("rewards", "preview", "--budget", 1, "--json").json()["epoch"] == 1


def test_a_missing_or_damaged_ledger_is_reported_and_left_alone(assay):
    assert "there is no ledger" in assay("rewards", "settle", "--budget", 1).err
    sqlite_path().write_bytes(b"not a database" * 100)
    assert "cannot be used" in assay("nodes", "list").err
    assert sqlite_path().read_bytes() == b"not a database" * 100
