import random

import pytest

from gateway_plugin.config.network import ConsensusConfig, RewardsConfig
from gateway_plugin.errors import Conflict, InvalidInput, NotFound
from gateway_plugin.network.ledger import epochs, rounds
from gateway_plugin.network.ledger.journal import Record, Texts
from gateway_plugin.network.reputation.standing import Score

POLICY = ConsensusConfig(rule="median", panel=4, quorum=3, deadline_seconds=10)
RECORD = Record(Score("r", "m", "node", "v1", 5.0), Texts("Why?", "Because."), for_evaluators=True)


def open_round(ledger, evaluators):
    for name in evaluators:
        assert rounds.assignments(ledger, name, 9, now=100) == []
    return rounds.open_rounds(ledger, [RECORD], POLICY, random.Random(0), now=100)


@pytest.fixture
def round_id(ledger):
    assert open_round(ledger, "abcd") == []
    [assignment] = rounds.assignments(ledger, "a", 9, now=101)
    assert (assignment.output, assignment.seconds_left) == ("Because.", 9)
    return assignment.round_id


def test_votes_stay_hidden_until_all_are_in(ledger, round_id):
    votes = {"a": 8.0, "b": 8.0, "c": 7.5, "d": 0.0}
    for name, score in votes.items():
        assert rounds.close_due(ledger, POLICY, now=102) == []
        assert rounds.result(ledger, round_id) == rounds.Result(False, None, {})
        rounds.vote(ledger, round_id, name, score, now=102)
    [record] = rounds.close_due(ledger, POLICY, now=102)
    assert (record.score.judge, record.score.value) == ("consensus", 7.75)
    assert rounds.result(ledger, round_id) == rounds.Result(True, 7.75, votes)
    assert ledger.run("SELECT record FROM rounds") == [(None,)]
    trusts = rounds.trusts(ledger, now=102)
    assert trusts["d"] < 0.3 < trusts["a"]
    last = epochs.preview(ledger, 90, RewardsConfig()).payouts[-1]
    assert (last.node, last.role, last.amount) == ("d", "evaluator", 0)


def test_each_key_on_the_panel_has_one_vote_before_the_deadline(ledger, round_id):
    for _ in range(2):
        rounds.vote(ledger, round_id, "a", 8.0, now=101)
    assert rounds.assignments(ledger, "a", 9, now=101) == []
    for error, name, score, now in [
        (Conflict, "a", 9.0, 101),
        (NotFound, "stranger", 9.0, 101),
        (InvalidInput, "b", float("nan"), 101),
        (Conflict, "b", 9.0, 110),
    ]:
        with pytest.raises(error):
            rounds.vote(ledger, round_id, name, score, now)


@pytest.mark.parametrize(("voters", "expected"), [("ab", 5.0), ("abc", 9.0)])
def test_at_the_deadline_a_quorum_decides_or_the_judges_score_stands(
    ledger, round_id, voters, expected
):
    for name in voters:
        rounds.vote(ledger, round_id, name, 9.0, now=101)
    assert [one.score.value for one in rounds.close_due(ledger, POLICY, now=110)] == [expected]
    assert ledger.run("SELECT missed FROM services WHERE evaluator = 'd'") == [(1,)]


def test_with_too_few_evaluators_no_score_is_held_back(ledger):
    assert open_round(ledger, "ab") == [RECORD]
