import choix
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from trainers.bradley_terry.solver import fit_strengths


def gradient(wins, penalty, strengths):
    slopes = -penalty * strengths
    for i, j in np.ndindex(wins.shape):
        surprise = wins[i, j] / (1 + np.exp(strengths[i] - strengths[j]))
        slopes[i] += surprise
        slopes[j] -= surprise
    return slopes


def pairs(wins):
    return [(i, j) for i, j in np.ndindex(wins.shape) if i != j for _ in range(wins[i, j])]


def test_the_maximum_likelihood_equals_that_of_choix():
    wins = np.random.default_rng(0).integers(1, 12, (7, 7))
    expected = choix.ilsr_pairwise(7, pairs(wins), tol=1e-12)
    assert fit_strengths(wins, 0) == pytest.approx(expected, abs=1e-8)


def test_the_penalty_equals_that_of_choix():
    wins = np.triu(np.random.default_rng(1).integers(0, 6, (5, 5)))
    expected = choix.opt_pairwise(5, pairs(wins), alpha=0.5, tol=1e-10)
    assert fit_strengths(wins, 1) == pytest.approx(expected, abs=1e-4)


@given(
    arrays(float, (3, 4, 4), elements=st.sampled_from([0, 0, 0.01, 1, 7, 5000])),
    st.sampled_from([0.01, 1]),
    arrays(float, (3, 4), elements=st.floats(-15, 15)),
)
def test_each_fit_of_a_batch_is_stationary_from_any_start(wins, penalty, start):
    for table, strengths in zip(wins, fit_strengths(wins, penalty, start), strict=True):
        assert gradient(table, penalty, strengths) == pytest.approx(0, abs=1e-5)
