import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway_plugin.config.network import ConsensusRule
from gateway_plugin.network.consensus import FIRST_TRUST, agree, draw_panel


def trust_after(rule, bias, rounds=150):
    noise = random.Random(0)
    biases = {"a": 0, "b": 0, "c": 0, "d": 0, "liar": bias}
    trust = dict.fromkeys(biases, FIRST_TRUST)
    for _ in range(rounds):
        votes = {name: noise.gauss(5 + shift, 0.5) for name, shift in biases.items()}
        trust = agree(rule, votes, trust).trust
    return trust


@given(st.lists(st.tuples(st.floats(0, 10), st.floats(0.01, 1)), min_size=5, max_size=5))
def test_each_rule_matches_its_definition(ballots):
    scores, weights = np.array(ballots).T
    expected = {
        ConsensusRule.MEAN: scores.mean(),
        ConsensusRule.MEDIAN: np.median(scores),
        ConsensusRule.TRIMMED_MEAN: (scores.sum() - scores.min() - scores.max()) / 3,
        ConsensusRule.PAPER_TRUST: np.average(scores, weights=weights),
        ConsensusRule.TRUST: np.average(scores, weights=weights),
    }
    votes, trust = (dict(zip("abcde", column, strict=True)) for column in (scores, weights))
    assert {rule: agree(rule, votes, trust).score for rule in ConsensusRule} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("rule", ConsensusRule)
@pytest.mark.parametrize("votes", [{"a": 4.0}, {"a": 3.0, "b": 5.0}])
def test_the_smallest_panels_work(rule, votes):
    assert agree(rule, votes, dict.fromkeys(votes, 0.5)).score == pytest.approx(4)


def test_the_papers_rule_lifts_a_liar_to_the_cap():
    assert set(trust_after(ConsensusRule.PAPER_TRUST, 3).values()) == {1.0}


@pytest.mark.parametrize("bias", [-3, 3])
def test_the_repaired_rule_distrusts_boosters_and_saboteurs_alike(bias):
    trust = trust_after(ConsensusRule.TRUST, bias)
    assert trust.pop("liar") < 0.02
    assert min(trust.values()) > 0.6


def test_the_distrusted_are_drawn_seldom_but_not_never():
    trust, rng = {"a": 1, "b": 1, "c": 1, "liar": 0.01}, random.Random(0)
    seats = Counter(
        name for _ in range(1000) for name in draw_panel(ConsensusRule.TRUST, trust, 3, rng)
    )
    assert 0 < seats["liar"] < 100
