"""Fits the out-of-distribution test: how near to some cluster a prompt has to be."""

import numpy as np

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.model import l2_normalize

_OUTLIERS = 0.002
_SLACK = 0.8
# Prompts from a few templates sit far closer together than a new wording of their subject does.
_COSINES = (0.02, 0.25)


def fit_familiarity(encoded: Floats, subject_size: int, mixture: Floats) -> tuple[Floats, float]:
    """Features x clusters, scaled to give cosines, and the cosine from which a prompt is familiar.

    That is a little under what nearly all training prompts reach, each left out of its cluster.
    """
    subjects = l2_normalize(encoded[:, :subject_size])
    totals = subjects.T @ mixture
    along = subjects @ totals
    squares = (totals**2).sum(axis=0) - 2 * mixture * along + mixture**2
    nearest = ((along - mixture) / np.sqrt(np.maximum(squares, 1e-3))).max(axis=1)
    readable = subjects.any(axis=1)
    lowest = np.quantile(nearest[readable], _OUTLIERS) if readable.any() else 0

    length = max(np.linalg.norm(encoded[:, :subject_size], axis=1).max(), 1e-6)
    padding = (0, encoded.shape[1] - subject_size), (0, 0)
    directions = np.pad(l2_normalize(totals.T).T / length, padding)
    return directions, float(np.clip(_SLACK * lowest, *_COSINES))
