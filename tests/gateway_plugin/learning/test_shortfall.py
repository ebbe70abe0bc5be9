import random

import pytest

from gateway_plugin.learning.shortfall import Shortfall, Source


def shortfalls(source, count=200, **chances):
    watch, lots = Shortfall(), random.Random(0)
    for model, chance in chances.items():
        for _ in range(count):
            watch.observe(source, model, 0.8, lots.random() < chance)
    return watch.by_model(source)


@pytest.mark.parametrize("source", Source)
def test_only_the_model_that_fell_has_a_shortfall(source):
    found = shortfalls(source, sound=0.8, better=0.95, fallen=0.4)
    assert found["fallen"] > 0.25
    assert found["sound"] == found["better"] == 0


def test_harsh_judges_are_not_drift_but_poor_feedback_is():
    assert max(shortfalls(Source.JUDGES, one=0.5, other=0.5).values()) < 0.05
    assert min(shortfalls(Source.FEEDBACK, one=0.5, other=0.5).values()) > 0.15


def test_a_few_scores_say_nothing():
    assert shortfalls(Source.FEEDBACK, 10, fallen=0) == {}
