"""Fits a matrix of scores, by the method that suits its shape."""

import numpy as np

from gateway_plugin.numeric.arrays import Floats
from trainers.mirt.parameters import Gaussians, Parameters
from trainers.mirt.placement import place_models
from trainers.mirt.quadrature import fit_quadrature, suits_quadrature
from trainers.mirt.rotation import rotated
from trainers.mirt.scores import answer_counts, constant_columns
from trainers.mirt.variational import fit_variational

# With fewer answers than this, passing or failing them all is an ordinary result.
_LONG_TEST = 60


def fit_mirt(scores: Floats, dimensions: int, seed: int = 0) -> Parameters:
    """Fit `scores`: items x models in 0..1, NaN for gaps, and more models than dimensions.

    Priors keep a constant item finite. A model that is constant over a long test is placed after
    the fit: its ability has no bound, and would set the scale for all the others.
    """
    excluded = constant_columns(scores) & (answer_counts(scores) > _LONG_TEST)
    if np.count_nonzero(~excluded) <= dimensions:
        excluded[:] = False
    kept = scores[:, ~excluded] if excluded.any() else scores
    fit = fit_variational(kept, dimensions, np.random.default_rng(seed))
    if suits_quadrature(kept, dimensions):
        fit = fit_quadrature(kept, fit.items)
    fit = rotated(fit)
    placed = place_models(fit.items.mean, scores[:, excluded])
    order = np.argsort(np.argsort(excluded, kind="stable"))
    abilities = Gaussians(
        np.concatenate([fit.abilities.mean, placed.mean])[order],
        np.concatenate([fit.abilities.covariance, placed.covariance])[order],
    )
    return Parameters(fit.items, abilities)
