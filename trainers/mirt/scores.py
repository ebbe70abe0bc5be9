"""Summaries of an items x models matrix that has NaN for gaps."""

import numpy as np

from gateway_plugin.numeric.arrays import Bools, Floats, Ints


def answer_counts(scores: Floats) -> Ints:
    """The number of scores in each column."""
    counts: Ints = np.count_nonzero(~np.isnan(scores), axis=0)
    return counts


def mean_scores(scores: Floats) -> Floats:
    """The mean of each column; NaN where it is empty."""
    counts = answer_counts(scores)
    means: Floats = np.nansum(scores, axis=0, dtype=float) / np.where(counts > 0, counts, np.nan)
    return means


def constant_columns(scores: Floats) -> Bools:
    """Which columns have the same score throughout, or none."""
    varies: Bools = np.fmax.reduce(scores, axis=0) > np.fmin.reduce(scores, axis=0)
    return ~varies


def correlations(values: Floats, columns: Floats) -> Floats:
    """Pearson's r of `values` with each column; NaN where either does not vary."""
    values, columns = values - values.mean(), columns - columns.mean(axis=0)
    scale = np.linalg.norm(values) * np.linalg.norm(columns, axis=0)
    found: Floats = values @ columns / np.where(scale > 1e-12, scale, np.nan)
    return found
