import numpy as np
import pytest
from scipy import sparse

from trainers.sae.significance import measure_shortfalls

ITEMS = 400
TOGETHER = np.zeros(ITEMS, int)


def random_activations(rng, concepts):
    fires = rng.random((ITEMS, concepts)) < rng.uniform(0.03, 0.3, concepts)
    return sparse.csr_array(rng.exponential(size=(ITEMS, concepts)) * fires)


def test_p_values_agree_with_really_shuffling_within_strata():
    rng = np.random.default_rng(0)
    activations, strata = random_activations(rng, 60), np.repeat([0, 1], ITEMS // 2)
    scores = (rng.random(ITEMS) < np.where(strata, 0.9, 0.6)).astype(float)
    shuffles = rng.permuted(np.tile(scores.reshape(2, -1), (5000, 1, 1)), axis=2).reshape(-1, ITEMS)
    naive = (shuffles @ activations <= scores @ activations).mean(0)

    found = measure_shortfalls(activations, scores, strata).p

    assert (low := naive < 0.2).sum() > 5
    assert found[low] == pytest.approx(naive[low], abs=0.025)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.95])
def test_random_scores_seldom_yield_any_gap(rate):
    rng = np.random.default_rng(1)
    activations = random_activations(rng, 100)
    draws = (rng.random((40, ITEMS)) < rate).astype(float)
    alarms = [measure_shortfalls(activations, y, TOGETHER).worst_first(0.05).size for y in draws]
    assert np.count_nonzero(alarms) <= 2


def test_intervals_hold_the_true_score():
    rng = np.random.default_rng(2)
    scores = (rng.random(ITEMS) < 0.7).astype(float)
    found = measure_shortfalls(random_activations(rng, 1000), scores, TOGETHER)
    assert 0.92 < np.mean((found.low <= scores.mean()) & (scores.mean() <= found.high)) < 0.995


def test_a_hard_benchmark_is_a_gap_only_until_it_is_allowed_for():
    rng = np.random.default_rng(3)
    hard = np.arange(ITEMS) < 100
    activations = sparse.csr_array(np.c_[hard * rng.random(ITEMS), rng.random(ITEMS)])
    scores = (rng.random(ITEMS) < np.where(hard, 0.2, 0.8)).astype(float)
    assert measure_shortfalls(activations, scores, TOGETHER).worst_first(0.05).tolist() == [0]
    assert measure_shortfalls(activations, scores, hard.astype(int)).worst_first(0.05).size == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scores", [np.ones(ITEMS), np.full(ITEMS, 0.1), [0] + [np.nan] * 399])
def test_scores_that_never_vary_have_no_gaps(scores):
    activations = random_activations(np.random.default_rng(4), 20)
    assert measure_shortfalls(activations, np.array(scores), TOGETHER).worst_first(0.5).size == 0
