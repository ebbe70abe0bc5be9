"""The paper's two scores, from items x concepts and the number of each item's benchmark."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from gateway_plugin.numeric.arrays import Floats, Ints

Activations: TypeAlias = sparse.csr_array


def group_sums(activations: Activations, groups: Ints, weights: Floats | None = None) -> Floats:
    """Groups x concepts: each concept's activations, weighted and summed over a group's items."""
    count = len(groups)
    weights = np.ones(count) if weights is None else weights
    members = sparse.csr_array((weights, (groups, np.arange(count))), (groups.max() + 1, count))
    sums: Floats = (members @ activations).toarray()
    return sums


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where `bottom` is not positive."""
    undefined = np.full(np.broadcast_shapes(top.shape, bottom.shape), np.nan)
    quotient: Floats = np.divide(top, bottom, out=undefined, where=bottom > 0)
    return quotient


def coverage(activations: Activations, benchmarks: Ints) -> Floats:
    """Benchmarks x concepts: a concept's total activation, over that of the average concept."""
    totals = group_sums(activations, benchmarks)
    return ratio(totals, totals.mean(1, keepdims=True))


def performance(activations: Activations, benchmarks: Ints, scores: Floats) -> Floats:
    """Benchmarks x concepts: the mean score, weighted by activation. NaN where it never fires."""
    answered = ~np.isnan(scores)
    return ratio(
        group_sums(activations, benchmarks, np.where(answered, scores, 0)),
        group_sums(activations, benchmarks, answered.astype(float)),
    )


def across_benchmarks(values: Floats) -> Floats:
    """The suite's value of each concept: its mean over the benchmarks where it is defined."""
    return ratio(np.nansum(values, 0), np.sum(~np.isnan(values), 0))
