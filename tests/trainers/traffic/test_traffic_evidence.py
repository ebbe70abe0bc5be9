import numpy as np
import pytest

from gateway_plugin.learning.records import Record, Served
from trainers.traffic.evidence import join, observations, weigh


def record(prompt, score, key="app", node="n1", propensity=1.0, at=0.0, judged=None):
    served = Served(prompt, at, key, "r", prompt, "small", node, propensity, 0.5, 10)
    return Record(served, score, judged or {})


def many(name, count, score, **options):
    return [record(f"{name} {number}", score, **options) for number in range(count)]


def mean(records):
    seen = observations(records, ["small"])
    joined = join(None, seen, weigh(seen, 7))
    return np.average(joined.evidence.scores, weights=joined.weights)


def test_a_model_gains_nothing_from_being_sent_the_easy_prompts():
    traffic = many("easy", 90, 1.0, propensity=0.9) + many("hard", 20, 0.0, propensity=0.2)
    assert mean(traffic) == pytest.approx(0.5)


@pytest.mark.parametrize("giver", ["key", "node"])
def test_a_flood_weighs_no_more_than_everyone_else(giver):
    flood = many("false", 3000, 0.0, propensity=0.01, **{giver: "liar"})
    assert mean(many("true", 300, 1.0, propensity=0.01) + flood) == pytest.approx(0.5)


def test_a_repeated_prompt_counts_once():
    assert mean([record("one", 1.0), *[record("Again", 0.0), record("again ", 0.0)] * 50]) == 0.5


def test_old_scores_fade():
    assert mean([record("old", 1.0), record("new", 0.0, at=7 * 86400)]) == pytest.approx(1 / 3)


def test_feedback_replaces_the_judges_score_but_not_the_peers():
    seen = observations([record("Why?", 1.0, judged={"n1": 0.2, "n2": 0.4})], ["small"])
    assert {(one.source, one.score) for one in seen} == {("feedback", 1.0), ("judges", 0.4)}
