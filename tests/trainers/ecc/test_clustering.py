from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr, expit

from gateway_plugin.routing.model import l2_normalize
from trainers.ecc.clustering import SIMILARITY_WEIGHT, TEMPERATURE, ascent_rounds, fit_clusters
from trainers.ecc.comparisons import STRENGTH_PENALTY, Comparisons
from trainers.ecc.gate import Gate, fit_gate, log_loss
from trainers.readers.evidence import Battles, Evidence, Item


def scored(scores, battles=None):
    items = tuple(Item(str(row)) for row in range(len(scores)))
    names = tuple(map(str, range(scores.shape[1])))
    return Evidence(items, names, scores, scores * np.nan, battles or Battles())


def random_problem(seed, items=40):
    rng = np.random.default_rng(seed)
    scores = rng.choice([0, 1, np.nan], (items, 5))
    embeddings = l2_normalize(rng.normal(size=(items, 6))).astype(np.float32)
    return embeddings, Comparisons.sample(scored(scores), 7, rng), rng


def objective(clustering, embeddings, comparisons):
    fit = comparisons.log_likelihood(clustering.strengths)
    fit = fit + SIMILARITY_WEIGHT * (embeddings @ clustering.centroids)
    mixture = clustering.mixture
    total = (mixture * fit + TEMPERATURE * entr(mixture)).sum(dtype=np.float64)
    return float(total - STRENGTH_PENALTY * (clustering.strengths**2).sum() / 2)


@given(st.integers(0, 10_000))
def test_each_round_raises_the_objective(seed):
    embeddings, comparisons, rng = random_problem(seed)
    ascent = islice(ascent_rounds(embeddings, comparisons, 4, rng), 8)
    assert (np.diff([objective(each, embeddings, comparisons) for each in ascent]) > -1e-3).all()


def test_the_log_likelihood_equals_a_naive_one():
    _, comparisons, rng = random_problem(0)
    strengths, naive = rng.normal(size=(3, 5)), np.zeros((40, 3))
    for item, winner, loser in zip(
        comparisons.item, comparisons.winner, comparisons.loser, strict=True
    ):
        count = (comparisons.item == item).sum()
        naive[item] += np.log(expit(strengths[:, winner] - strengths[:, loser])) / count
    assert np.allclose(comparisons.log_likelihood(strengths), naive, atol=1e-5)


def test_only_unequal_scores_are_compared_and_at_most_seven_pairs():
    scores = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1], [0.2, 0.7, *[np.nan] * 4]])
    found = Comparisons.sample(scored(scores), 7, np.random.default_rng(0))
    assert np.bincount(found.item).tolist() == [7, 0, 1]
    assert (scores[found.item, found.winner] > scores[found.item, found.loser]).all()


def test_a_tied_battle_is_half_a_win_each_way():
    tie = Battles(*(np.array([value]) for value in (0, 0, 1, 0.5, 1.0)))
    found = Comparisons.sample(scored(np.full((1, 2), np.nan), tie), 7, np.random.default_rng(0))
    assert (found.winner.tolist(), found.weight.tolist()) == ([0, 1], [0.5, 0.5])


def test_the_revealed_pair_is_not_among_those_to_predict():
    _, comparisons, rng = random_problem(1)
    probe, rest = comparisons.split_probe(rng)
    assert sorted(probe.item) == sorted(set(comparisons.item))
    assert not set(zip(probe.item, probe.pair, strict=True)) & set(
        zip(rest.item, rest.pair, strict=True)
    )


def test_outcomes_split_prompts_whose_embeddings_are_alike():
    kind = np.arange(200) % 2
    rng = np.random.default_rng(0)
    comparisons = Comparisons.sample(scored(np.eye(2)[kind]), 7, rng)
    found = fit_clusters(l2_normalize(np.ones((200, 3), np.float32)), comparisons, 2, rng)
    assert abs(np.corrcoef(found.mixture[:, 0], kind)[0, 1]) > 0.99


@pytest.mark.parametrize("part", ["weights", "bias", "strengths"])
def test_the_gate_s_gradient_equals_finite_differences(part):
    features, comparisons, rng = random_problem(2)
    parts = {
        "weights": rng.normal(size=(6, 3)),
        "bias": rng.normal(size=3),
        "strengths": rng.normal(size=(3, 5)),
    }
    step = 1e-2 * rng.normal(size=parts[part].shape)
    up, down = (
        log_loss(Gate(**parts | {part: parts[part] + sign * step}), features, comparisons)[0]
        for sign in (1, -1)
    )
    slope = getattr(log_loss(Gate(**parts), features, comparisons)[1], part)
    assert (up - down) / 2 == pytest.approx((slope * step).sum(), rel=0.01)


def test_the_gate_predicts_better_than_ecc_without_a_probe():
    features, comparisons, rng = random_problem(3, items=300)
    ecc = fit_clusters(features, comparisons, 6, rng)
    gate = fit_gate(features, comparisons, ecc, l2=1.0)
    gated = comparisons.losses(gate.mixture(features), gate.strengths).sum()
    assert gated < comparisons.losses(ecc.infer(features), ecc.strengths).sum()
