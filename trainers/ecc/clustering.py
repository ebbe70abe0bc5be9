"""ECC, evidence-calibrated query clustering, as published (arXiv 2605.17110).

Clusters are drawn so that their prompts are alike both in their embeddings and in which models
win on them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.model import l2_normalize, softmax
from trainers.ecc.comparisons import Comparisons

PUBLISHED_CLUSTERS = 30
SIMILARITY_WEIGHT = 3.0
TEMPERATURE = 0.1
_MOST_ROUNDS = 40
_TOLERANCE = 5e-3


@dataclass(frozen=True)
class Clustering:
    """An ECC fit. `centroids` is features x clusters; `mixture` is the training prompts'."""

    centroids: Floats
    strengths: Floats
    mixture: Floats

    def infer(self, embeddings: Floats, probe: Comparisons | None = None) -> Floats:
        """The mixture of new prompts, from their embeddings and any revealed comparisons."""
        fit = 0.0 if probe is None else probe.log_likelihood(self.strengths)
        return softmax((fit + SIMILARITY_WEIGHT * (embeddings @ self.centroids)) / TEMPERATURE)


def ascent_rounds(
    embeddings: Floats, comparisons: Comparisons, size: int, rng: np.random.Generator
) -> Iterator[Clustering]:
    """Block ascent from a random mixture: strengths, then centroids, then the mixture."""
    mixture: Floats = rng.dirichlet(np.ones(size), len(embeddings)).astype(np.float32)
    strengths = None
    while True:
        strengths = comparisons.strengths(mixture, strengths)
        centroids = l2_normalize(mixture.T @ embeddings).T
        mixture = Clustering(centroids, strengths, mixture).infer(embeddings, comparisons)
        yield Clustering(centroids, strengths, mixture)


def fit_clusters(
    embeddings: Floats, comparisons: Comparisons, size: int, rng: np.random.Generator
) -> Clustering:
    ascent = ascent_rounds(embeddings, comparisons, size, rng)
    latest = next(ascent)
    for following in islice(ascent, _MOST_ROUNDS):
        moved = np.abs(following.mixture - latest.mixture).sum(axis=1).mean() / 2
        latest = following
        if moved < _TOLERANCE:
            break
    return latest
