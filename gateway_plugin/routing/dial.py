"""Turns "keep this share of the best model's quality" into an exchange rate for cost.

The router picks the model with the most `quality - rate * cost`. Replaying that rule on held-out
evidence shows what each rate keeps and what it spends.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from gateway_plugin.numeric.arrays import Bools, Floats, Ints
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.model import RouterModel

_RATES_A_DECADE = 12
# Where neighbouring rates differ by more quality than this, rates between them are tried too.
_QUALITY_STEP = 0.002
_REFINEMENTS = 4
_REFINED_FROM = 0.8
_TOLERATED_ERROR = 0.01
# The standard errors by which routing must beat the best model, for `max` to use it.
_STANDARD_ERRORS_TO_WIN = 1.0
_LEAST_SAVING = 0.01
_MOST_ROWS = 8000


@dataclass(frozen=True, slots=True)
class Setting:
    """A rule, and its quality and cost on held-out evidence as shares of the best model's.

    With no `rate`, the rule is to use the best model alone. `error` is the quality's standard
    error.
    """

    rate: float | None
    quality: float
    error: float
    cost: float


class Dial:
    """Maps a quality target to a routing rule. It is fitted once for a pool.

    `overall` holds each offer's mean quality, and `ranking` their indices, best first.
    """

    def __init__(self, model: RouterModel, offers: Sequence[Offer], columns: list[int]) -> None:
        held_out = model.held_out
        rows = well_covered_rows(held_out.covered[:, columns])
        cells = np.ix_(rows, np.array(columns))
        outcome = held_out.outcome[cells].astype(np.float32)
        predicted = held_out.predicted[cells].astype(np.float32)
        fitted = held_out.fitted_codes[cells] / np.float32(255)
        output_tokens = held_out.mixture()[rows] @ model.clusters.output_tokens[:, columns]
        cost = costs(offers, held_out.input_tokens[rows], output_tokens).astype(np.float32)

        self.overall: list[float] = np.clip(outcome.mean(axis=0), 0, 1).tolist()
        self.ranking: list[int] = np.lexsort((cost.mean(axis=0), -outcome.mean(axis=0))).tolist()
        self.longest_input = float(held_out.input_tokens[rows].max())
        # At one price for all, a shorter answer is no reason to take a worse model.
        priced = len({(offer.input_price, offer.output_price) for offer in offers}) > 1
        rates = candidate_rates(cost) if priced else [0.0]
        replay = partial(_replay, predicted, fitted, outcome, cost, self.ranking[0])
        self._assured, self._settings = _efficient_settings(replay, rates)

    def setting(self, quality: float) -> Setting:
        """The cheapest rule that keeps `quality`, or the best rule when none does."""
        return self._settings[bisect_left(self._assured, quality)]


def costs(offers: Sequence[Offer], input_tokens: Floats, output_tokens: Floats) -> Floats:
    """The cost of each prompt at each offer (prompts x offers), in the prices' unit."""
    prices = np.array([(offer.input_price, offer.output_price) for offer in offers]) / 1e6
    total: Floats = input_tokens[:, None] * prices[:, 0] + output_tokens * prices[:, 1]
    return total


def candidate_rates(cost: Floats) -> list[float]:
    """The exchange rates to try: from cost only breaking ties, to cost deciding everything."""
    typical = cost.mean(axis=0)
    if not typical.any():
        return [0.0]
    low, high = 1e-4 / typical.max(), 30 / max(typical[typical > 0].min(), 1e-4 * typical.max())
    steps = round(_RATES_A_DECADE * math.log10(high / low))
    return [0.0, *np.geomspace(low, high, steps).tolist()]


def well_covered_rows(covered: Bools) -> Ints:
    """The prompts of the files that measured most of the pool."""
    measured = covered.sum(axis=1)
    enough = np.sort(measured)[-min(len(measured), 100)]
    rows = np.flatnonzero(measured >= min(enough, enough // 2 + 1))
    return rows[:: math.ceil(len(rows) / _MOST_ROWS)]


def _replay(
    predicted: Floats, fitted: Floats, outcome: Floats, cost: Floats, best: int, rate: float
) -> Setting:
    """The quality and cost at one rate: the worse of the held-out fits' and the final fit's.

    Alike prompts change model at nearly one rate, and the final fit may put that rate elsewhere.
    """
    rows, charge = np.arange(len(outcome)), rate * cost
    unseen, final = (predicted - charge).argmax(axis=1), (fitted - charge).argmax(axis=1)
    gains = min(outcome[rows, unseen], outcome[rows, final], key=np.sum) - outcome[:, best]
    gains /= max(outcome[:, best].mean(), 1e-9)
    best_cost = cost[:, best].sum()
    share = float(cost[rows, final].sum() / best_cost) if best_cost else 1.0
    return Setting(rate, 1 + float(gains.mean()), float(gains.std()) / len(rows) ** 0.5, share)


def _efficient_settings(
    replay: Callable[[float], Setting], rates: list[float]
) -> tuple[list[float], list[Setting]]:
    """The rules worth using, and the quality that each can promise, in rising order."""
    alone, routed = Setting(None, 1.0, 0.0, 1.0), [replay(rate) for rate in rates]
    for _ in range(_REFINEMENTS):
        tried = sorted((each.rate or 0.0, min(each.quality, 1)) for each in routed)
        routed += [
            replay((low + high) / 2)
            for (low, before), (high, after) in pairwise(tried)
            if abs(before - after) > _QUALITY_STEP and max(before, after) > _REFINED_FROM
        ]
    # Above the best model's quality, a peak in the curve is luck: `max` takes rate 0 or nothing.
    gains = routed[0].quality - 1 > _STANDARD_ERRORS_TO_WIN * routed[0].error
    kept = [routed[0] if gains else alone]
    for setting in sorted([alone, *routed], key=lambda rule: (-_assured_quality(rule), rule.cost)):
        if len(rates) > 1 and _is_worthwhile(setting, kept[-1]):
            kept.append(_median_rate(setting, routed))
    kept.reverse()
    return [*map(_assured_quality, kept[:-1]), math.inf], kept


def _median_rate(setting: Setting, routed: list[Setting]) -> Setting:
    """Of the rates that make the same picks, the middle one, which new prompts least upset."""
    same = [each for each in routed if (each.quality, each.cost) == (setting.quality, setting.cost)]
    return sorted(same, key=lambda each: each.rate or 0)[len(same) // 2] if same else setting


def _is_worthwhile(setting: Setting, costlier: Setting) -> bool:
    """Whether a rule saves a larger share of the cost than it gives up of the quality."""
    kept = min(setting.quality / max(costlier.quality, 1e-9), 1 - _LEAST_SAVING)
    return setting.cost < kept * costlier.cost


def _assured_quality(setting: Setting) -> float:
    """The measured quality, less a margin on thin evidence, where it may be luck."""
    return min(1.0, setting.quality - max(0.0, setting.error - _TOLERATED_ERROR))
