import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway_plugin.errors import InvalidInput
from gateway_plugin.judging import weight_learning
from gateway_plugin.judging.composite import DEFAULT_WEIGHTS, combine
from gateway_plugin.judging.weight_learning import METHODS, WeightLearner, project_on_simplex

each_method = pytest.mark.parametrize("method", METHODS)


def feed(learner, telling, harmful, rounds=400):
    chance = random.Random(0)
    for _ in range(rounds):
        truth = chance.uniform(1, 9)
        noisy = truth + chance.uniform(-1, 1)
        learner.observe({telling: noisy, harmful: 10 - noisy}, truth)


def share_of(learner, name, other):
    return combine({name: 1.0, other: 0.0}, learner.weights())


@each_method
def test_a_harmful_dimension_is_suppressed_and_a_shift_is_followed(method):
    learner = WeightLearner(method)
    assert learner.weights() is None
    feed(learner, telling="judge", harmful="agreement")
    assert share_of(learner, "agreement", "judge") < 0.1
    feed(learner, telling="agreement", harmful="judge")
    assert share_of(learner, "agreement", "judge") > 0.85
    assert sum(learner.weights().values()) == pytest.approx(1)


@each_method
def test_a_restored_learner_carries_on_as_the_original_does(method):
    original = WeightLearner(method)
    feed(original, "judge", "agreement", rounds=30)
    restored = WeightLearner.restore(original.dump())
    for learner in (original, restored):
        feed(learner, "alignment", "judge", rounds=30)
    assert restored.dump() == original.dump()
    assert restored.weights() == original.weights()


@each_method
def test_one_score_does_not_overturn_the_weights(method):
    learner = WeightLearner(method)
    learner.observe({"judge": 2.0, "structure": 10.0, "alignment": 5.0}, 10.0)
    assert share_of(learner, "judge", "structure") > 0.9


@pytest.mark.parametrize(
    ("dimensions", "trusted"),
    [({}, 5), ({"luck": 5}, 5), ({"judge": 11}, 5), ({"judge": 5}, float("nan"))],
)
def test_bad_feedback_is_refused_and_changes_nothing(dimensions, trusted):
    learner = WeightLearner("ema")
    with pytest.raises(InvalidInput):
        learner.observe(dimensions, trusted)
    assert learner.dump() == WeightLearner("ema").dump()


@pytest.mark.parametrize("data", [b"", b'{"format_version": 2, "state": {"method": "ema"}}'])
def test_damaged_or_later_state_is_refused(data):
    with pytest.raises(InvalidInput, match="not a saved calibrator"):
        WeightLearner.restore(data)


@given(st.lists(st.floats(-2, 2), min_size=1, max_size=7))
def test_the_projection_equals_a_search_by_bisection(values):
    low, high = -4.0, 4.0
    for _ in range(60):
        middle = (low + high) / 2
        over = sum(max(value - middle, 0) for value in values) > 1
        low, high = (middle, high) if over else (low, middle)
    found = project_on_simplex({str(at): value for at, value in enumerate(values)})
    assert list(found.values()) == pytest.approx([max(v - low, 0) for v in values], abs=1e-9)


@each_method
def test_a_saved_state_learns_a_dimension_that_was_added_since(method, monkeypatch):
    saved = WeightLearner(method)
    feed(saved, "judge", "agreement", rounds=30)
    monkeypatch.setattr(weight_learning, "DEFAULT_WEIGHTS", {**DEFAULT_WEIGHTS, "tools": 0.1})
    restored = WeightLearner.restore(saved.dump())
    assert restored.weights().keys() == {*DEFAULT_WEIGHTS, "tools"}
    assert share_of(restored, "agreement", "judge") == pytest.approx(
        share_of(saved, "agreement", "judge")
    )
    feed(restored, telling="tools", harmful="judge")
    assert share_of(restored, "tools", "judge") > 0.85


@each_method
def test_a_saved_state_ignores_a_dimension_that_was_dropped_since(method, monkeypatch):
    saved = WeightLearner(method)
    feed(saved, telling="agreement", harmful="judge", rounds=30)
    left = {name: weight for name, weight in DEFAULT_WEIGHTS.items() if name != "agreement"}
    monkeypatch.setattr(weight_learning, "DEFAULT_WEIGHTS", left)
    restored = WeightLearner.restore(saved.dump())
    assert restored.weights().keys() == left.keys()
    assert sum(restored.weights().values()) == pytest.approx(1)
    feed(restored, telling="judge", harmful="reference")
    assert share_of(restored, "reference", "judge") < 0.1
