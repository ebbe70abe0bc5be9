"""Turns "keep this share of the best model's quality" into an exchange rate for cost.

The router picks the model with the most `quality - rate * cost`. Replaying that rule on held-out
evidence shows what each rate keeps and what it spends.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway_plugin.arrays import Bools, Floats, Ints
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.model import RouterModel

# In quality for each typical cost. The steps are fine enough to move quality by a few thousandths.
_RATES_A_DECADE = 24
# Standard errors taken off the measured quality, so that a lucky sample does not set the promise.
_CAUTION = 0.5
# Quality is not given up to save less than this share of the bill.
_WORTHWHILE_SAVING = 0.02
_MOST_ROWS = 8000


@dataclass(frozen=True, slots=True)
class Setting:
    """A rule, and its quality and cost on held-out evidence as shares of the best model's.

    With no `rate`, the rule is to use the best model alone.
    """

    rate: float | None
    quality: float
    cost: float


class Dial:
    """Calibrated once for a pool. `ranking` lists its offers, best overall first, and
    `overall` holds their mean quality.
    """

    def __init__(self, model: RouterModel, offers: Sequence[Offer], columns: list[int]) -> None:
        held_out = model.held_out
        rows = telling_rows(held_out.observed[:, columns])
        cells = np.ix_(rows, np.array(columns))
        outcome = held_out.outcome[cells].astype(np.float32)
        predicted = held_out.predicted[cells].astype(np.float32)
        output_tokens = model.clusters.output_tokens[held_out.cluster[rows]][:, columns]
        cost = costs(offers, held_out.input_tokens[rows], output_tokens)

        self.overall: list[float] = np.clip(outcome.mean(axis=0), 0, 1).tolist()
        self.ranking: list[int] = np.lexsort((cost.mean(axis=0), -outcome.mean(axis=0))).tolist()
        self.longest_input = float(held_out.input_tokens[rows].max())
        # At one price for all, a shorter answer is no reason to take a worse model.
        priced = len({(offer.input_price, offer.output_price) for offer in offers}) > 1
        rates = candidate_rates(cost) if priced else [0.0]
        self._promises, self._settings = _calibrate(
            predicted, outcome, cost, self.ranking[0], rates
        )

    def setting(self, quality: float) -> Setting:
        """The cheapest rule that keeps `quality`, or the best rule when none does."""
        return self._settings[min(bisect_left(self._promises, quality), len(self._settings) - 1)]


def costs(offers: Sequence[Offer], input_tokens: Floats, output_tokens: Floats) -> Floats:
    """Prompts x offers, in the prices' unit."""
    prices = np.array([(offer.input_price, offer.output_price) for offer in offers]) / 1e6
    total: Floats = input_tokens[:, None] * prices[:, 0] + output_tokens * prices[:, 1]
    return total


def candidate_rates(cost: Floats) -> list[float]:
    """From one at which cost only breaks ties, to one at which nothing else matters."""
    typical = cost.mean(axis=0)
    if not typical.any():
        return [0.0]
    low, high = 1e-4 / typical.max(), 30 / max(typical[typical > 0].min(), 1e-4 * typical.max())
    steps = round(_RATES_A_DECADE * math.log10(high / low))
    return [0.0, *np.geomspace(low, high, steps).tolist()]


def telling_rows(observed: Bools) -> Ints:
    """The prompts on which most of the pool was measured."""
    measured = observed.sum(axis=1)
    enough = np.sort(measured)[-min(len(measured), 100)]
    rows = np.flatnonzero(measured >= min(enough, enough // 2 + 1))
    return rows[:: math.ceil(len(rows) / _MOST_ROWS)]


def _calibrate(
    predicted: Floats, outcome: Floats, cost: Floats, best: int, rates: list[float]
) -> tuple[list[float], list[Setting]]:
    """The rules worth using, and the quality that each can promise, in rising order."""
    rows = np.arange(len(outcome))
    best_quality = max(float(outcome[:, best].mean()), 1e-9)
    best_cost = float(cost[:, best].mean())
    rules = [(1.0, Setting(None, 1.0, 1.0))]
    for rate in rates:
        picks = (predicted - rate * cost).argmax(axis=1)
        gains = (outcome[rows, picks] - outcome[:, best]) / best_quality
        quality = 1 + float(gains.mean())
        promise = quality - _CAUTION * float(gains.std()) / math.sqrt(len(rows))
        share = float(cost[rows, picks].mean()) / best_cost if best_cost else 1.0
        rules.append((promise, Setting(rate, quality, share)))

    # Above the best model's quality, a peak in the curve is luck: `max` takes rate 0 or nothing.
    top = max(rules[:2], key=lambda rule: rule[0])
    kept = [(math.inf, top[1])]
    for promise, setting in sorted(rules, key=lambda rule: (-min(rule[0], 1), rule[1].cost)):
        if setting.cost < (1 - _WORTHWHILE_SAVING) * kept[-1][1].cost:
            kept.append((min(promise, 1), setting))
    kept.reverse()
    return [promise for promise, _ in kept], [setting for _, setting in kept]
