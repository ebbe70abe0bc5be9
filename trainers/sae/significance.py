"""Which concepts score lower than chance explains. This is Assay's addition to the paper.

The null hypothesis is that items of one stratum could swap scores. The first three moments of a
concept's weighted score under all such swaps are known exactly, and give its p-value.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.sae.scores import Activations, group_sums, ratio

_FEWEST_ITEMS = 5
# A concept whose items all failed has no spread of its own, so it borrows this many items' worth.
_BORROWED_ITEMS = 3
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Shortfalls:
    """Each concept's `score`, within `low` and `high` at 95%, on Kish's effective `items`.

    `p` and `q` are NaN for a concept with too few items to test.
    """

    score: Floats
    expected: Floats
    low: Floats
    high: Floats
    items: Floats
    p: Floats
    q: Floats

    def worst_first(self, false_discovery_rate: float) -> Ints:
        """The significant concepts, by the shortfall that even the interval's top leaves."""
        found = np.flatnonzero(self.q <= false_discovery_rate)
        return found[np.argsort((self.high - self.expected)[found], kind="stable")]


def measure_shortfalls(activations: Activations, scores: Floats, strata: Ints) -> Shortfalls:
    """Test each concept for a low score. NaN scores are left out, and not all may be NaN."""
    answered = ~np.isnan(scores)
    weights, scores = activations[answered].astype(np.float64), scores[answered]
    strata = np.unique(strata[answered], return_inverse=True)[1]
    residuals = scores - (np.bincount(strata, scores) / np.bincount(strata))[strata]

    total, squares = weights.sum(0), weights.power(2)
    items = ratio(total**2, squares.sum(0))
    score, excess = ratio(scores @ weights, total), ratio(residuals @ weights, total)
    own = ratio(residuals**2 @ squares - 2 * excess * (residuals @ squares), squares.sum(0))
    spread = items * (own + excess**2) + _BORROWED_ITEMS * np.mean(residuals**2)
    error = np.sqrt(np.maximum(spread, 0) / (items + _BORROWED_ITEMS - 1) / items)
    margin = stats.t.ppf(0.975, items + _BORROWED_ITEMS - 1) * error

    p = np.where(items >= _FEWEST_ITEMS, _lower_tail(weights, residuals, strata), np.nan)
    return Shortfalls(
        score,
        score - excess,
        np.maximum(score - margin, scores.min()),
        np.minimum(score + margin, scores.max()),
        np.nan_to_num(items),
        p,
        _q_values(p),
    )


def _lower_tail(weights: Activations, residuals: Floats, strata: Ints) -> Floats:
    size = np.bincount(strata).astype(float)[:, None]
    first, second, third = (group_sums(weights.power(power), strata) for power in (1, 2, 3))
    weight_squares = second - first**2 / size
    weight_cubes = third - 3 * first * second / size + 2 * first**3 / size**2
    squares, cubes = (np.bincount(strata, residuals**power)[:, None] for power in (2, 3))
    variance = np.nansum(ratio(weight_squares * squares, size - 1), 0)
    moment = np.nansum(ratio(size * weight_cubes * cubes, (size - 1) * (size - 2)), 0)

    deviation = np.sqrt(np.where(variance > _ROUNDING * second.sum(0), variance, np.nan))
    # With a positive skew the fitted curve's lower tail ends too soon; the normal's is safe.
    skew = np.minimum(np.nan_to_num(moment / deviation**3), 0)
    tail: Floats = stats.pearson3.cdf(residuals @ weights / deviation, skew)
    return tail


def _q_values(p: Floats) -> Floats:
    """Benjamini-Yekutieli, which holds however the concepts overlap."""
    q, tested = p.copy(), ~np.isnan(p)
    if tested.any():
        q[tested] = stats.false_discovery_control(p[tested], method="by")
    return q
