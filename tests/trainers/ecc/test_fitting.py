from dataclasses import replace

import numpy as np
import pytest

from gateway_plugin.routing.decision import MAX_QUALITY
from gateway_plugin.routing.router import Router
from tests.support import routing
from trainers.ecc.evaluation import route_all
from trainers.ecc.folds import split
from trainers.readers.evidence import Battles, Evidence, Item

OPPOSITE = {"counter": (0.85, 0.25, 0), "poet": (0.25, 0.85, 0)}
TWO = ("sums", "verse")


def share_routed_right(model):
    subjects, texts = zip(*routing.prompts(200, seed=3, subjects=TWO), strict=True)
    picks = route_all(Router(model), texts, MAX_QUALITY)
    return np.mean(picks == [TWO.index(subject) for subject in subjects])


def test_opposite_skills_are_learnt_from_300_prompts():
    assert share_routed_right(routing.fit(routing.evidence(300, OPPOSITE, subjects=TWO))) > 0.97


def test_one_result_for_each_prompt_is_enough():
    found = routing.evidence(400, OPPOSITE, subjects=TWO)
    found.scores[np.arange(400), np.random.default_rng(0).integers(0, 2, 400)] = np.nan
    model = routing.fit(found)
    assert share_routed_right(model) > 0.97
    quality = model.clusters.expected_quality(model.features(["What is 12 times 31?"]))[0]
    assert quality == pytest.approx([0.85, 0.25], abs=0.15)


def test_battles_alone_are_enough():
    found = routing.evidence(300, OPPOSITE, subjects=TWO)
    outcome = (1 + found.scores[:, 0] - found.scores[:, 1]) / 2
    battles = Battles(np.arange(300), np.zeros(300, int), np.ones(300, int), outcome, np.ones(300))
    found = replace(found, scores=found.scores * np.nan, battles=battles)
    assert share_routed_right(routing.fit(found)) > 0.97


def test_weights_undo_a_biased_sample():
    found = routing.evidence(600, {"a": (0.5,) * 3, "b": (0.5,) * 3})
    failed = found.scores[:, 0] == 0
    found.scores[failed & (np.random.default_rng(0).random(600) < 0.75), 0] = np.nan
    weights = np.column_stack([np.where(failed, 4.0, 1.0), np.ones(600)])
    fits = [routing.fit(found, weights=each).clusters for each in (None, weights)]
    plain, weighted = (each.shares @ each.quality[:, 0] for each in fits)
    assert plain > 0.7
    assert weighted == pytest.approx(0.5, abs=0.08)


def test_a_model_gains_nothing_from_having_met_easier_prompts():
    easy = routing.evidence(150, {"lucky": (0.75,) * 3, "both": (0.9,) * 3}, subjects=("sums",))
    hard = routing.evidence(
        150, {"both": (0.2,) * 3, "able": (0.5,) * 3}, subjects=("code",), source="hard"
    )
    scores = np.full((300, 3), np.nan)
    scores[:150, :2], scores[150:, 1:] = easy.scores, hard.scores
    found = Evidence(easy.items + hard.items, ("lucky", "both", "able"), scores, scores * np.nan)
    assert Router(routing.fit(found)).dial.ranking == [2, 1, 0]


def test_a_language_in_the_evidence_is_routed():
    wordings = (
        "Combien font {} fois sept, s'il vous plaît ?",
        "Écris un poème de {} vers sur la lune.",
    )
    items = tuple(Item(str(n), wordings[n % 2].format(n)) for n in range(100))
    scores = np.eye(2)[np.arange(100) % 2]
    router = Router(routing.fit(Evidence(items, ("counter", "poet"), scores, scores * np.nan)))
    assert route_all(router, [text.format(555) for text in wordings], 1.0).tolist() == [0, 1]


def test_the_same_seed_gives_the_same_router():
    first, second = (routing.fit(routing.evidence(60)).clusters for _ in range(2))
    assert all(np.array_equal(part, getattr(second, name)) for name, part in vars(first).items())


def test_copies_of_a_prompt_share_a_fold():
    items = [Item(str(n), f"{'QUESTION ' if n < 40 else 'question'} {n % 40}") for n in range(80)]
    for train, held in split(items, np.random.default_rng(0)):
        assert len(held) == 16
        assert not set(train % 40) & set(held % 40)
