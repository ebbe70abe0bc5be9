"""Compares a candidate router with the serving one, on trusted results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gateway_plugin.errors import InvalidInput
from gateway_plugin.routing.decision import RouteQuery, parse_quality
from gateway_plugin.routing.router import Router
from trainers.ecc.preparation import FEWEST_PROMPTS
from trainers.readers.evidence import Evidence

# Costs are estimates, so a smaller difference decides nothing.
_COST_TOLERANCE = 0.02


@dataclass(frozen=True, slots=True)
class Performance:
    """The mean trusted score of a router's picks, and their mean expected cost."""

    quality: float
    cost: float


@dataclass(frozen=True, slots=True)
class DialComparison:
    """Both routers at one value of the dial. `fault` says how the candidate is worse, if it is."""

    dial: str
    serving: Performance
    candidate: Performance
    fault: str


def fully_scored(trusted: Evidence, models: Sequence[str]) -> Evidence:
    """The trusted items that can score any pick: those with a prompt and every model's score."""
    if missing := [name for name in models if name not in trusted.models]:
        raise InvalidInput(
            f"the trusted results have no scores for {', '.join(missing)}: "
            "`assay calibrate --results` writes them for every model"
        )
    trusted = trusted.of_models(models)
    rows = np.flatnonzero(trusted.has_prompt & ~np.isnan(trusted.scores).any(axis=1))
    if len(rows) < FEWEST_PROMPTS:
        raise InvalidInput(
            f"{len(rows)} trusted items have a prompt and a score for every model, and a "
            f"comparison needs at least {FEWEST_PROMPTS} (a few hundred to do well)"
        )
    return trusted.take(rows)


def compare(
    serving: Router, candidate: Router, trusted: Evidence, dials: Iterable[str]
) -> list[DialComparison]:
    """Route `fully_scored` items with both routers at each dial, at the serving one's costs."""
    prompts, rows = trusted.prompts, np.arange(len(trusted.items))
    costs = np.array(
        [[one.cost for one in serving.route(RouteQuery((text,))).candidates] for text in prompts]
    )

    def performance(router: Router, quality: float) -> Performance:
        decisions = (router.route(RouteQuery((text,), quality)) for text in prompts)
        picks = rows, np.array([trusted.models.index(one.model) for one in decisions])
        return Performance(float(trusted.scores[picks].mean()), float(costs[picks].mean()))

    best = float(trusted.scores.mean(axis=0).max())
    trials = []
    for dial in dials:
        quality = parse_quality(dial)
        before, after = performance(serving, quality), performance(candidate, quality)
        worse = regression(before, after, quality * best)
        trials.append(DialComparison(dial, before, after, worse))
    return trials


def regression(serving: Performance, candidate: Performance, promised: float) -> str:
    """How the candidate is worse, or "". It may trade quality for cost down to `promised`."""
    cheaper = candidate.cost < (1 - _COST_TOLERANCE) * serving.cost
    costlier = candidate.cost > (1 + _COST_TOLERANCE) * serving.cost
    if candidate.quality < serving.quality and not (cheaper and candidate.quality >= promised):
        return "lower quality"
    if costlier and candidate.quality <= serving.quality:
        return "dearer for no gain"
    if costlier and serving.quality >= promised:
        return "dearer than the dial needs"
    return ""
