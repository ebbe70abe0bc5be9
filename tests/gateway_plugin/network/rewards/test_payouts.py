from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway_plugin.config.network import RewardsConfig
from gateway_plugin.network.rewards.payouts import apportion, pay
from gateway_plugin.network.rewards.tallies import EvaluatorWork, ScoreTotals, Tallies, Work


def work(node, answers=100, **changes):
    return replace(Work("m", node, answers, 0, 50 * answers, 50 * answers, answers), **changes)


def marks(node, mean=7.0, scores=20, judge="v1"):
    return ScoreTotals("m", node, judge, scores, round(1000 * mean * scores))


def amounts(works, scored, services=(), budget=10**6, **policy):
    payouts = pay(Tallies(works, scored, list(services)), budget, RewardsConfig(**policy), {})
    assert sum(payout.amount for payout in payouts) == budget
    return {payout.node: payout.amount for payout in payouts}


@given(
    st.integers(1, 2**63 - 1),
    st.dictionaries(st.text(max_size=3), st.floats(1e-9, 1e9), min_size=1, max_size=12),
)
def test_amounts_add_up_and_keep_the_order_of_the_claims(budget, claims):
    shares = apportion(budget, claims)
    assert sum(shares.values()) == budget
    assert shares == apportion(budget, dict(reversed(claims.items())))
    assert all(shares[a] >= shares[b] for a in claims for b in claims if claims[a] > claims[b])


@pytest.mark.parametrize(
    ("cheating", "mean"),
    [
        ({}, 3.0),
        ({"cost_nano_usd": 300}, 7.0),
        ({"claimed_tokens": 50_000}, 7.0),
        ({"failures": 10}, 7.0),
    ],
    ids=["worse", "dearer", "overclaiming", "failing"],
)
def test_each_fault_costs_pay(cheating, mean):
    paid = amounts(
        [work("a"), work("b"), work("c", **cheating)], [marks("a"), marks("b"), marks("c", mean)]
    )
    assert paid["c"] < 0.98 * paid["a"]
    assert abs(paid["a"] - paid["b"]) <= 1


def test_a_tokenizer_that_all_nodes_share_is_not_overclaiming():
    works = [work(node, claimed_tokens=40_000) for node in "ab"] + [work("low", claimed_tokens=1)]
    payouts = pay(Tallies(works, [], []), 99, RewardsConfig(), {})
    assert [(one.amount, one.overclaimed) for one in payouts] == [(33, False)] * 3


def test_the_same_work_under_many_names_earns_less():
    parts = [f"part{number}" for number in range(4)]
    paid = amounts(
        [work("whole"), *(work(part, 25) for part in parts)],
        [marks("whole"), *(marks(part, scores=5) for part in parts)],
    )
    assert sum(paid[part] for part in parts) < paid["whole"]


def test_with_no_scores_pay_follows_the_work():
    assert amounts([work("a", 300), work("b", 100)], [], budget=400) == {"a": 300, "b": 100}


def test_nodes_are_compared_under_one_judge_only():
    scored = [marks("a", 9), marks("b", 9), marks("c", 4, judge="v2"), marks("d", 4, judge="v2")]
    assert set(amounts([work(node) for node in "abcd"], scored).values()) == {250_000}


def test_the_budget_is_spent_even_if_nothing_was_worth_its_cost():
    paid = amounts([work("a"), work("b")], [marks("a", 0.6), marks("b", 0.0)])
    assert paid["a"] > paid["b"]


def test_a_rate_scales_a_models_pay():
    paid = amounts([work("a"), work("b", model="big")], [], budget=400, rates={"big": 3})
    assert paid == {"a": 100, "b": 300}


def test_evaluators_divide_their_share_by_closeness_speed_and_attendance():
    good = EvaluatorWork("good", 10, 0, 9000, 1000)
    services = [
        good,
        replace(good, evaluator="far", closeness=4000),
        replace(good, evaluator="slow", delay=9000),
        replace(good, evaluator="absent", missed=5),
    ]
    paid = amounts([work("a")], [marks("a")], services, budget=1000)
    assert paid["a"] == 800
    assert paid["good"] > max(paid["far"], paid["slow"], paid["absent"])
