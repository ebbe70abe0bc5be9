"""From evidence to a router: settings by validation, held-out predictions, then the final fit."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.decision import CHARS_PER_TOKEN
from gateway_plugin.routing.encoder import Encoder
from gateway_plugin.routing.model import Clusters, HeldOut, RouterModel, l2_normalize
from trainers.ecc import gain, quality
from trainers.ecc.clustering import Clustering, fit_clusters
from trainers.ecc.comparisons import PUBLISHED_PAIRS, Comparisons
from trainers.ecc.familiarity import fit_familiarity
from trainers.ecc.folds import FOLDS, prompt_key, split
from trainers.ecc.gate import Gate, fit_gate
from trainers.ecc.outcomes import Outcomes, tabulate_outcomes
from trainers.readers.evidence import Evidence

_GATE_PAIRS = 20
_L2_PENALTIES = (0.1, 0.7)
_SIZE_FACTORS = (0.15, 0.3, 0.45)
_MOST_CLUSTERS = 96
# Settings are compared on as many folds as it takes to hold out this many prompts.
_VALIDATION_PROMPTS = 2500
STEPS = FOLDS + 1


@dataclass(frozen=True)
class Hyperparameters:
    """What validation chooses: the number of clusters, and the gate's penalty."""

    clusters: int
    l2: float


@dataclass(frozen=True)
class RouterFit:
    """The model, and what a report needs of its training. Rows follow the evidence."""

    model: RouterModel
    features: Floats
    outcomes: Outcomes
    folds: list[tuple[Ints, Ints]]
    overall_strengths: Floats
    gains: dict[str, float]


class _TrainingSet:
    """Training rows, with the work that every setting shares done once."""

    def __init__(self, evidence: Evidence, features: Floats, outcomes: Outcomes, seed: int) -> None:
        self.features, self.outcomes, self._seed = features, outcomes, seed
        rng = np.random.default_rng(seed)
        self._few = Comparisons.sample(evidence, PUBLISHED_PAIRS, rng)
        self._many = Comparisons.sample(evidence, _GATE_PAIRS, rng)
        self._slopes = quality.fit_slopes(features, outcomes)
        self._clusterings: dict[int, Clustering] = {}

    @cached_property
    def overall(self) -> Floats:
        return self._many.strengths(np.ones((len(self.features), 1)))

    def _clustering(self, size: int) -> Clustering:
        if size not in self._clusterings:
            rng = np.random.default_rng(self._seed)
            self._clusterings[size] = fit_clusters(self.features, self._few, size, rng)
        return self._clusterings[size]

    def fit(self, settings: Hyperparameters) -> tuple[Gate, quality.BaseEstimates]:
        start = self._clustering(settings.clusters)
        gate = fit_gate(self.features, self._many, start, settings.l2)
        mixture = gate.mixture(self.features)
        return gate, quality.fit_base_estimates(mixture, self._slopes, self.outcomes)


@dataclass(frozen=True)
class _FoldResult:
    """One setting on one fold's held-out `rows`."""

    rows: Ints
    prediction: gain.Predictions
    mean: Floats
    deviations: Floats


def fit_router(
    evidence: Evidence,
    encoder: Encoder,
    *,
    seed: int = 0,
    weights: Floats | None = None,
    advance: Callable[[int], None] = lambda steps: None,
) -> RouterFit:
    """Fit a router that has no default pool yet. `advance` is called for each of `STEPS`."""
    prompts = evidence.prompts
    encoded = np.stack([encoder.encode(prompt) for prompt in prompts])
    centre = encoded.mean(axis=0)
    features, outcomes = l2_normalize(encoded - centre), tabulate_outcomes(evidence, weights)
    folds = split(evidence.items, np.random.default_rng(seed))
    settings, results = _validate(evidence, features, outcomes, folds, seed, advance)
    stacking, _ = _fit_stacking(results, outcomes)
    predictions = [result.prediction for result in results]
    contrast = gain.choose_contrast(predictions)
    probe_weight = gain.choose_probe_weight(predictions, contrast)

    whole = _TrainingSet(evidence, features, outcomes, seed)
    gate, estimates = whole.fit(settings)
    mixture = gate.mixture(features)
    by_cluster, slopes = estimates.combine(stacking)
    subjects, familiar_from = fit_familiarity(encoded, encoder.subject_size, mixture)
    parts = {
        "centre": centre,
        "subjects": subjects,
        "familiar_from": [familiar_from],
        "gate": gate.weights,
        "gate_bias": gate.bias,
        "shares": mixture.mean(axis=0),
        "strengths": gain.shrink(gate.strengths, whole.overall, contrast),
        "probe_weight": [probe_weight],
        "quality": by_cluster,
        "slopes": slopes,
        "output_tokens": quality.fit_output_tokens(mixture, evidence.output_chars),
        "evidence": mixture.T @ (outcomes.weights > 0),
    }
    clusters = Clusters(**{name: np.asarray(part, np.float32) for name, part in parts.items()})
    held_out = _held_out(prompts, features, outcomes, clusters, results, stacking)
    advance(1)
    gains = _gains(predictions, contrast, probe_weight)
    model = RouterModel(encoder, evidence.models, clusters, held_out, offers=())
    return RouterFit(model, features, outcomes, folds, whole.overall, gains)


def to_uint8(shares: Floats) -> Ints:
    return np.rint(255 * np.clip(shares, 0, 1)).astype(np.uint8)


def digests(prompts: Sequence[str]) -> Ints:
    hashes = (hashlib.sha256(prompt_key(text).encode(errors="replace")) for text in prompts)
    return np.frombuffer(b"".join(found.digest()[:8] for found in hashes), "<i8")


def _validate(
    evidence: Evidence,
    features: Floats,
    outcomes: Outcomes,
    folds: list[tuple[Ints, Ints]],
    seed: int,
    advance: Callable[[int], None],
) -> tuple[Hyperparameters, list[_FoldResult]]:
    """The setting that best tells models apart on held-out prompts, and its trial on each fold."""
    root = np.sqrt(len(features))
    sizes = {min(max(2, round(factor * root)), _MOST_CLUSTERS) for factor in _SIZE_FACTORS}
    results: dict[Hyperparameters, list[_FoldResult]] = {
        Hyperparameters(*s): [] for s in product(sorted(sizes), _L2_PENALTIES)
    }
    rng, validated = np.random.default_rng(seed), 0
    for number, (train, held) in enumerate(folds, 1):
        sample = _TrainingSet(evidence.take(train), features[train], outcomes.take(train), seed)
        comparisons = Comparisons.sample(evidence.take(held), PUBLISHED_PAIRS, rng)
        asked = (comparisons, *comparisons.split_probe(rng))
        for settings, done in results.items():
            gate, estimates = sample.fit(settings)
            mixture = gate.mixture(features[held])
            prediction = gain.Predictions(mixture, gate.strengths, sample.overall, *asked)
            deviations = estimates.predict(mixture, features[held])
            done.append(_FoldResult(held, prediction, estimates.mean, deviations))
        validated += len(held)
        if len(results) > 1 and (validated >= _VALIDATION_PROMPTS or number == FOLDS):
            best = min(results, key=lambda tried: _fit_stacking(results[tried], outcomes)[1])
            results = {best: results[best]}
        advance(1)
    return results.popitem()


def _fit_stacking(results: list[_FoldResult], outcomes: Outcomes) -> tuple[Floats, float]:
    deviations = np.concatenate([result.deviations for result in results], axis=1)
    rows = np.concatenate([result.rows for result in results])
    return quality.fit_stacking(deviations, outcomes.take(rows))


def _held_out(
    prompts: list[str],
    features: Floats,
    outcomes: Outcomes,
    clusters: Clusters,
    results: list[_FoldResult],
    stacking: Floats,
) -> HeldOut:
    predicted = np.zeros(outcomes.scores.shape, np.float16)
    outcome = outcomes.scores.copy()
    for result in results:
        residual = quality.expected_residual(result.deviations, stacking)
        outcome[result.rows] += residual * (outcomes.weights[result.rows] == 0)
        stacked = result.mean + np.tensordot(stacking, result.deviations, 1)
        predicted[result.rows] = np.clip(stacked, 0, 1)
    return HeldOut(
        predicted,
        outcome.astype(np.float16),
        outcomes.covered,
        np.array([len(prompt) / CHARS_PER_TOKEN for prompt in prompts], np.float32),
        to_uint8(clusters.expected_quality(features)),
        to_uint8(clusters.mixture(features)),
        digests(prompts),
    )


def _gains(predictions: list[gain.Predictions], contrast: float, weight: float) -> dict[str, float]:
    def pooled(losses: Callable[[gain.Predictions, float], Floats]) -> float:
        both = (np.concatenate([losses(each, c) for each in predictions]) for c in (contrast, 0))
        return gain.gain(*both)

    return {
        "gain": pooled(gain.Predictions.losses),
        "gain_with_probe": pooled(lambda prediction, c: prediction.probed_losses(weight, c)),
    }
