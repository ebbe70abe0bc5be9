"""Correlation, and its uncertainty when rows come in groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints

_RESAMPLES = 400


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.2f} to {self.high:.2f})"


def pearson(first: Floats, second: Floats, weights: Floats | None = None) -> float:
    """Zero where either side does not vary."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    spread = np.cov(first, second, aweights=weights, ddof=0)
    return float(spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]))


def bootstrap(groups: Sequence[str], figure: Callable[[Ints], float]) -> Estimate:
    """Resamples whole groups. `figure` takes the indices of the rows that were drawn."""
    members: dict[str, list[int]] = {}
    for at, group in enumerate(groups):
        members.setdefault(group, []).append(at)
    blocks, rng = [np.array(rows) for rows in members.values()], np.random.default_rng(0)
    draws = rng.integers(len(blocks), size=(_RESAMPLES, len(blocks)))
    figures = [figure(np.concatenate([blocks[at] for at in draw])) for draw in draws]
    low, high = np.quantile(figures, [0.025, 0.975])
    return Estimate(figure(np.arange(len(groups))), float(low), float(high))
