import numpy as np
import pytest

from trainers.ecc.frontier import Replay, least_cost


@pytest.fixture
def replay():
    """The cheap model matches the dear one on half of the prompts."""
    outcome = np.column_stack([np.ones(1000), np.arange(1000) % 2])
    cost = np.tile([10.0, 1.0], (1000, 1))
    return Replay(np.arange(1000), outcome, cost, cost)


def test_the_oracle_and_a_random_mix_have_their_known_costs(replay):
    oracle, mix = replay.frontier("", replay.outcome), replay.fixed_frontier("", [0, 1])
    assert [cost.value for cost in oracle.cost_at] == pytest.approx([0.55, 0.505], abs=1e-3)
    assert [cost.value for cost in mix.cost_at] == pytest.approx([1, 0.91], abs=1e-3)
    assert oracle.cost_at[0].low < 0.55 < oracle.cost_at[0].high < 0.6


def test_apgr_is_a_half_for_no_knowledge(replay):
    assert replay.frontier("", np.zeros((1000, 2))).apgr == pytest.approx(0.5, abs=2e-3)
    assert replay.frontier("", replay.outcome).apgr == pytest.approx(0.75)


def test_a_target_that_no_rule_reaches_costs_the_best_model():
    assert least_cost(np.array([[0.5]]), np.array([[0.1]]), 1.0) == [1]
