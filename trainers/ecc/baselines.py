"""Simpler predictors of quality, given the router's own features."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.ecc.clustering import PUBLISHED_CLUSTERS, Clustering, fit_clusters
from trainers.ecc.comparisons import PUBLISHED_PAIRS, Comparisons
from trainers.readers.evidence import Evidence

_NEIGHBOURS = 50
_MOST_ROWS = 10_000
_ROWS_AT_ONCE = 1000
_PRIOR_PROMPTS = 5.0


@dataclass(frozen=True)
class Baselines:
    """Each baseline's predicted `quality` on the new prompts, and the published ECC's fit."""

    quality: dict[str, Floats]
    published: Clustering


def fit_baselines(
    evidence: Evidence,
    features: Floats,
    scores: Floats,
    new_features: Floats,
    new_tasks: list[str],
    seed: int,
) -> Baselines:
    """Fit kNN, k-means, published ECC, and task labels (which live traffic does not have)."""
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(features))[:_MOST_ROWS])
    evidence, features, scores = evidence.take(rows), features[rows], scores[rows]
    size = min(PUBLISHED_CLUSTERS, max(1, len(np.unique(features, axis=0)) // 10))

    means = KMeans(size, n_init=1, max_iter=30, random_state=seed).fit(features)
    ecc = fit_clusters(features, Comparisons.sample(evidence, PUBLISHED_PAIRS, rng), size, rng)
    by_cluster = _shrunk(ecc.mixture.T @ scores, ecc.mixture.sum(axis=0)[:, None], scores)
    quality = {
        "kNN": _nearest_neighbours(features, scores, new_features),
        "k-means": _by_label(means.labels_, scores, means.predict(new_features)),
        "published ECC": ecc.infer(new_features) @ by_cluster,
    }
    _, labels = np.unique([item.task for item in evidence.items] + new_tasks, return_inverse=True)
    quality["task labels"] = _by_label(labels[: len(rows)], scores, labels[len(rows) :])
    return Baselines(quality, ecc)


def _nearest_neighbours(features: Floats, scores: Floats, new_features: Floats) -> Floats:
    count = min(_NEIGHBOURS, len(features) // 4 + 1)
    blocks = np.array_split(new_features, len(new_features) // _ROWS_AT_ONCE + 1)
    nearest = (np.argpartition(block @ features.T, -count)[:, -count:] for block in blocks)
    return np.concatenate([scores[rows].mean(axis=1) for rows in nearest])


def _by_label(labels: Ints, scores: Floats, new_labels: Ints) -> Floats:
    size = max(labels.max(), new_labels.max()) + 1
    totals = np.zeros((size, scores.shape[1]))
    np.add.at(totals, labels, scores)
    return _shrunk(totals, np.bincount(labels, minlength=size)[:, None], scores)[new_labels]


def _shrunk(totals: Floats, counts: Floats | Ints, scores: Floats) -> Floats:
    means: Floats = (totals + _PRIOR_PROMPTS * scores.mean(axis=0)) / (counts + _PRIOR_PROMPTS)
    return means
