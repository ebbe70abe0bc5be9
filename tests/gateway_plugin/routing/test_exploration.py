import random
from collections import Counter

import pytest

from gateway_plugin.routing.decision import Candidate, Decision, Reason
from gateway_plugin.routing.exploration import explore

CANDIDATES = tuple(Candidate(name, 0.5, 1, 1, 1, "tools" * (name == "d")) for name in "abcd")
DECISION = Decision("a", ("b", "c"), CANDIDATES, "a", Reason.ROUTED, (), False, "1")


def test_the_propensity_is_how_often_a_model_is_chosen():
    lots = random.Random(0)
    drawn = [explore(DECISION, lots.randbytes(16), 0.3) for _ in range(20_000)]
    counts = Counter((decision.model, propensity) for decision, propensity in drawn)
    assert sorted(model for model, _ in counts) == ["a", "b", "c"]
    for (_, propensity), count in counts.items():
        assert count / len(drawn) == pytest.approx(propensity, abs=0.01)
    assert all(sorted([one.model, *one.fallbacks]) == ["a", "b", "c"] for one, _ in drawn)


def test_no_budget_leaves_the_decision_alone():
    assert explore(DECISION, bytes(15) + b"\1", 0) == (DECISION, 1)
