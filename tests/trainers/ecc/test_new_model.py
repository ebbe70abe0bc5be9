import numpy as np
import pytest

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.errors import InvalidInput
from gateway_plugin.routing.decision import MAX_QUALITY, Offer, RouteQuery
from gateway_plugin.routing.router import Router
from tests.support import routing
from trainers.ecc.new_model import add_model, choose_items, profile_model
from trainers.readers.evidence import Battles, Evidence

CODER = {"coder": (0.2, 0.2, 0.97)}
PROMPTS = ("What is 12 times 31?", "Write a Python function that sorts a list of 9 moon objects.")


@pytest.fixture(scope="module")
def model():
    return routing.fit(routing.evidence(450), routing.OFFERS)


def quality(model):
    return model.clusters.expected_quality(model.features(PROMPTS))


def test_a_model_unlike_the_known_ones_takes_the_prompts_that_it_is_good_at(model, tmp_path):
    store, offers = Store(tmp_path), [*routing.OFFERS, Offer("coder", 1, 1)]
    add_model(model, routing.evidence(100, CODER, seed=4), store, offers=offers)
    router = store.load(ROUTER, Router.load)
    routed = [router.route(RouteQuery((text,), MAX_QUALITY)).model for text in PROMPTS]
    assert routed == ["counter", "coder"]
    assert router.dial.setting(1.0).cost < Router(model).dial.setting(1.0).cost / 2
    assert np.allclose(quality(router.model)[:, :3], quality(model))


def test_results_on_recorded_prompts_copy_a_twin_closely(model):
    seen = routing.evidence(450).take(np.arange(60))
    twin = Evidence(seen.items, ("twin",), seen.scores[:, 1:2], seen.output_chars[:, :1] * 2)
    extended = profile_model(model, twin, "twin")
    assert quality(extended)[:, 3] == pytest.approx(quality(model)[:, 1], abs=0.15)
    tokens = extended.clusters.shares @ extended.clusters.output_tokens
    assert tokens[3] == pytest.approx(2 * tokens[1], rel=0.1)


def test_battles_against_a_known_model_make_a_profile(model):
    found = routing.evidence(150, {"big": routing.SKILLS["big"], **CODER}, seed=4)
    outcome = (1 + found.scores[:, 0] - found.scores[:, 1]) / 2
    battles = Battles(np.arange(150), np.zeros(150, int), np.ones(150, int), outcome, np.ones(150))
    gaps = found.scores * np.nan
    extended = profile_model(
        model, Evidence(found.items, found.models, gaps, gaps, battles), "coder"
    )
    assert quality(extended)[:, 3] == pytest.approx([0.2, 0.97], abs=0.25)


def test_a_known_model_is_profiled_afresh(model):
    changed = profile_model(model, routing.evidence(100, {"big": (0.1, 0.1, 0.1)}, seed=4), "big")
    assert sorted(changed.models) == sorted(model.models)
    assert Router(changed).dial.ranking[0] != 0


def test_too_few_results_are_refused(model):
    with pytest.raises(InvalidInput, match="'coder' has results on 10 prompts"):
        profile_model(model, routing.evidence(10, CODER), "coder")


def test_the_chosen_items_reach_a_rare_subject(model):
    prompts = routing.evidence(400, subjects=("sums", "verse")).prompts
    prompts += routing.evidence(8, subjects=("code",)).prompts
    chosen = choose_items(model, prompts, 30)
    assert len({prompts[row] for row in chosen}) == 30
    assert max(chosen) >= 400
    assert chosen == choose_items(model, prompts, 30)


def test_repeats_fill_the_count(model):
    chosen = choose_items(model, ["What is shown?"] * 50 + ["What is heard?"], 20)
    assert len(set(chosen)) == 20
    assert 50 in chosen
