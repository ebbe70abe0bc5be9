from dataclasses import replace

import numpy as np
import pytest

from gateway_plugin.routing.decision import MAX_QUALITY, Offer, Reason, RouteQuery
from gateway_plugin.routing.router import Router
from tests.support import routing
from trainers.ecc.evaluation import route_all


@pytest.mark.parametrize("quality", [1.0, 0.95, 0.87, 0.7])
def test_the_promise_holds_on_new_prompts(router, quality):
    unseen = routing.evidence(1500, seed=7)
    picks = route_all(router, unseen.prompts, quality)
    kept = unseen.scores[np.arange(len(picks)), picks].mean() / unseen.scores[:, 0].mean()
    assert kept > quality - 0.025


def test_a_lower_dial_never_costs_more(router):
    costs = [router.dial.setting(quality).cost for quality in np.linspace(1e-6, 1, 200)]
    assert costs == sorted(costs)
    assert costs[0] < 0.05 < costs[-1] < 0.7


@pytest.mark.parametrize("price", [0, 3])
def test_at_one_price_for_all_the_dial_gives_up_nothing(model, price):
    router = Router(model, [Offer(name, price, price) for name in model.models])
    assert router.dial.setting(0.5) == router.dial.setting(MAX_QUALITY)


def test_a_free_model_takes_all_that_the_dial_allows(model):
    router = Router(model, [Offer("big", 5, 5), Offer("poet", 0, 0)])
    assert router.dial.setting(0.1).cost == 0
    assert router.dial.setting(1.0).quality >= 1


def test_where_routing_gains_nothing_the_best_model_takes_all():
    skills = {"good": (0.8, 0.8, 0.8), "poor": (0.6, 0.6, 0.6)}
    router = Router(routing.fit(routing.evidence(300, skills)))
    decisions = [router.route(RouteQuery((text,), MAX_QUALITY)) for _, text in routing.prompts(30)]
    assert {(each.model, each.reason) for each in decisions} == {("good", Reason.NO_GAIN)}


@pytest.mark.parametrize("price", [1, 1.1])
def test_much_quality_is_not_traded_for_a_small_saving(model, price):
    longer = model.clusters.output_tokens * np.array([1, 1.03, 1], np.float32)
    model = replace(model, clusters=replace(model.clusters, output_tokens=longer))
    router = Router(model, [Offer("counter", price, price), Offer("poet", 1, 1)])
    assert router.dial.setting(1.0).quality > 1.4


def test_a_tiny_lead_does_not_send_a_prompt_to_a_far_dearer_model():
    skills = {"big": (1, 1, 1), "counter": (1, 0, 0)}
    router = Router(routing.fit(routing.evidence(150, skills), routing.OFFERS[:2]))
    big, counter = router.route(RouteQuery(("What is 12 times 31?",))).candidates
    assert router.dial.setting(1.0).rate * (big.cost - counter.cost) > 0.02
