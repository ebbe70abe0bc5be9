"""Replays routing rules on held-out prompts: quality against cost, with bootstrap intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.dial import candidate_rates

TARGETS = (1.0, 0.95)
_RESAMPLES = 200


@dataclass(frozen=True)
class Interval:
    """An estimate, and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """The interval of `draws`, which are the estimate and then its resamples."""
        return cls(float(draws[0]), *np.quantile(draws[1:], (0.025, 0.975)).tolist())

    def __format__(self, style: str) -> str:
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})"


@dataclass(frozen=True)
class Frontier:
    """One method's cost-quality curve. Both are shares of the best single model's.

    `points` is the gain over that model, in points of score, when cost is ignored. `cost_at` is
    the least cost that keeps each of `TARGETS`, with the exchange rate chosen in hindsight.
    `apgr` is RouteLLM's measure, for a pool of two.
    """

    method: str
    points: Interval
    cost_at: tuple[Interval, ...]
    apgr: float | None
    quality: list[float]
    cost: list[float]


@dataclass(frozen=True)
class DialResult:
    """What a setting of the dial kept and spent, and each offer's share of its prompts."""

    dial: str
    quality: Interval
    points: Interval
    cost: Interval
    shares: list[float]


class Replay:
    """Scores routing rules on recorded answers. Rows of one of `groups` are resampled together.

    The tables are prompts x offers: each answer's score, its cost, and its expected cost.
    """

    def __init__(self, groups: Ints, outcome: Floats, cost: Floats, expected_cost: Floats) -> None:
        self.outcome, self.cost, self._expected_cost = outcome, cost, expected_cost
        self.best = int(outcome.mean(axis=0).argmax())
        # The Bayesian bootstrap, by prompt. Row 0 is the sample itself.
        draws = np.random.default_rng(0).standard_exponential((_RESAMPLES + 1, groups.max() + 1))
        draws[0] = 1
        self._draws = draws.astype(np.float32)[:, groups]
        self._draws /= self._draws.sum(axis=1, keepdims=True)

    def result(self, dial: str, picks: Ints) -> DialResult:
        shares = np.bincount(picks, minlength=self.outcome.shape[1]) / len(picks)
        measures = (Interval.of(draws[:, 0]) for draws in self._measure(picks[:, None]))
        quality, points, cost = measures
        return DialResult(dial, quality, points, cost, shares.tolist())

    def frontier(self, method: str, predicted: Floats) -> Frontier:
        rates = candidate_rates(self._expected_cost)
        picks = [(predicted - rate * self._expected_cost).argmax(axis=1) for rate in rates]
        return self._frontier(method, np.stack(picks, axis=1), self._apgr(predicted))

    def single_models(self) -> list[tuple[float, float]]:
        """Each offer's cost and quality, used alone."""
        quality, _, cost = self._measure(np.indices(self.outcome.shape)[1])
        return list(zip(cost[0].tolist(), quality[0].tolist(), strict=True))

    def fixed_frontier(self, method: str, offers: list[int]) -> Frontier:
        """The frontier of random mixes of `offers`, of which the first must be the best."""
        return self._frontier(method, np.tile(offers, (len(self.outcome), 1)), None)

    def _frontier(self, method: str, picks: Ints, apgr: float | None) -> Frontier:
        quality, points, cost = self._measure(picks)
        cost_at = tuple(Interval.of(least_cost(quality, cost, target)) for target in TARGETS)
        curve = quality[0].tolist(), cost[0].tolist()
        return Frontier(method, Interval.of(points[:, 0]), cost_at, apgr, *curve)

    def _measure(self, picks: Ints) -> tuple[Floats, Floats, Floats]:
        """Draws x rules: the share of quality, the points gained, and the share of cost."""
        picks = np.column_stack([np.full(len(picks), self.best), picks])
        quality = self._draws @ np.take_along_axis(self.outcome, picks, axis=1)
        cost = self._draws @ np.take_along_axis(self.cost, picks, axis=1)
        lead, extra = quality[:, 1:] - quality[:, :1], cost[:, 1:] - cost[:, :1]
        best_quality, best_cost = np.maximum(quality[:, :1], 1e-9), np.maximum(cost[:, :1], 1e-15)
        return 1 + lead / best_quality, 100 * lead, 1 + extra / best_cost

    def _apgr(self, predicted: Floats) -> float | None:
        if self.outcome.shape[1] != 2:
            return None
        strong, weak = self.best, 1 - self.best
        order = np.argsort(predicted[:, weak] - predicted[:, strong], kind="stable")
        recovered = np.cumsum(self.outcome[order, strong] - self.outcome[order, weak])
        if recovered[-1] <= 0:
            return None
        return float(recovered.mean() / recovered[-1] - 0.5 / len(order))


def least_cost(quality: Floats, cost: Floats, target: float) -> Floats:
    """For each draw, the cheapest random mix of two rules, or the best model, to reach `target`."""
    quality, cost = (np.pad(part, ((0, 0), (0, 1)), constant_values=1) for part in (quality, cost))
    high, low = quality[:, :, None], quality[:, None, :]
    share = np.clip((target - low) / np.maximum(high - low, 1e-12), 0, 1)
    mixed = share * cost[:, :, None] + (1 - share) * cost[:, None, :]
    cheapest: Floats = np.where(high >= target, mixed, np.inf).min(axis=(1, 2))
    return cheapest
