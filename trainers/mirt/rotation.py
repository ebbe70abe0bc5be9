"""Rotates a fit to interpretable axes. That changes no logit, and keeps abilities N(0, I)."""

import numpy as np

from gateway_plugin.numeric.arrays import Floats
from trainers.mirt.parameters import Parameters

_MOST_STEPS = 500


def rotated(fit: Parameters) -> Parameters:
    """The fit in simple structure: the strongest ability first, most discriminations positive."""
    rotation = _quartimax(fit.discrimination)
    slopes = fit.discrimination @ rotation
    order = np.argsort(-np.sum(slopes**2, axis=0))
    signs = np.where(np.median(slopes, axis=0) < 0, -1, 1)
    return fit.rebased((rotation * signs)[:, order])


def _quartimax(slopes: Floats) -> Floats:
    """The orthogonal rotation that minimises the quartimin criterion.

    It works on factor loadings, which are bounded, so that a few steep items cannot set the axes.
    """
    loadings = slopes / np.sqrt(np.pi**2 / 3 + np.sum(slopes**2, axis=1, keepdims=True))
    rotation: Floats = np.linalg.eigh(loadings.T @ loadings)[1]
    for _ in range(_MOST_STEPS):
        candidate = loadings @ rotation
        # numpy's `** 3` takes 30 times as long as these products.
        left, _, right = np.linalg.svd(loadings.T @ (candidate * candidate * candidate))
        last, rotation = rotation, left @ right
        if np.allclose(last, rotation, atol=1e-7):
            break
    return rotation
