import numpy as np
import pytest
from scipy import sparse

from gateway_plugin.profiles.dictionary import mean_pool
from trainers.sae.scores import across_benchmarks, coverage, performance

# Items 0 and 1 are one benchmark, and items 2 and 3 another.
ACTIVATIONS = sparse.csr_array([[2.0, 0, 0], [1, 3, 0], [0, 1, 1], [0, 3, 7]])
BENCHMARKS = np.array([0, 0, 1, 1])


def test_an_item_has_the_mean_of_its_tokens_activations():
    assert mean_pool(np.array([[4.0, 0, 0], [0, 0, 0]])).tolist() == [2, 0, 0]


def test_coverage_is_a_concepts_total_over_the_average_concepts():
    # The totals are 3, 3, 0, with mean 2; and 0, 4, 8, with mean 4.
    found = coverage(ACTIVATIONS, BENCHMARKS)
    assert found.tolist() == [[1.5, 1.5, 0], [0, 1, 2]]
    assert across_benchmarks(found).tolist() == [0.75, 1.25, 1]


def test_performance_weighs_scores_by_activation_and_is_undefined_without_any():
    found = performance(ACTIVATIONS, BENCHMARKS, np.array([1, 0, 1, 0.5]))
    # (2*1 + 1*0)/3 and 3*0/3; (1*1 + 3*0.5)/4 and (1*1 + 7*0.5)/8.
    np.testing.assert_allclose(found, [[2 / 3, 0, np.nan], [np.nan, 0.625, 0.5625]])
    assert across_benchmarks(found) == pytest.approx([2 / 3, 0.3125, 0.5625])


def test_an_unanswered_item_is_not_a_failure():
    found = performance(ACTIVATIONS, BENCHMARKS, np.array([1, np.nan, 1, np.nan]))
    np.testing.assert_allclose(found, [[1, np.nan, np.nan], [np.nan, 1, 1]])
