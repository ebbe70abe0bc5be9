import random

import pytest

from gateway_plugin.learning.records import Record, Served
from trainers.traffic.changepoints import find_changepoints
from trainers.traffic.evidence import observations


def scores(key, *chances):
    """300 scores at each chance in turn, of a model whose profile says 0.9."""
    lots = random.Random(key)
    records = [
        Record(
            Served("", at, key, "r", f"prompt {at}", "large", "n", 1, 0.9, 9),
            float(lots.random() < chances[at // 300]),
        )
        for at in range(300 * len(chances))
    ]
    return observations(records, ["large"])


def test_a_drop_is_dated():
    assert find_changepoints(scores("app", 0.7, 0.3)) == {"large": pytest.approx(300, abs=25)}


@pytest.mark.parametrize("chances", [[0.5] * 20, [0.4, 0.8]], ids=["harsh", "rising"])
def test_steady_or_rising_scores_are_no_drop(chances):
    assert not find_changepoints(scores("app", *chances))


def test_one_key_cannot_declare_a_drop_that_another_does_not_see():
    fallen = scores("liar", 0.7, 0.0)
    assert not find_changepoints(fallen + scores("app", 0.7, 0.7))
    assert find_changepoints(fallen + scores("app", 0.7, 0.7) + scores("third", 0.7, 0.2))
