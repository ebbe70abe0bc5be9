"""Compares each node with the better half of its model's nodes, under one judge at a time.

The best node alone would be a poor yardstick: it is partly lucky, and one that had learnt to
please the judge could have all the others thrown out.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from gateway_plugin.network.reputation.history import History
from gateway_plugin.network.reputation.standing import Interval, State

LEAST_EVIDENCE = 4.0
_PRIOR_VARIANCE = 4.0
_PRIOR_WEIGHT = 3.0
_LEAST_VARIANCE = 0.25
_FEW_SCORES = 8.0


@dataclass(frozen=True, slots=True)
class Comparison:
    """Each node's quality, and its gap to the better half if there are enough scores to tell."""

    quality: dict[str, Interval]
    gaps: dict[str, Interval]


def compare(histories: Mapping[str, History], judge: str) -> Comparison:
    moments = {node: one.quality[judge] for node, one in histories.items() if judge in one.quality}
    scatter = sum(one.scatter for one in moments.values()) + _PRIOR_VARIANCE * _PRIOR_WEIGHT
    freedom = sum(max(one.weight - 1, 0.0) for one in moments.values()) + _PRIOR_WEIGHT
    variance = max(scatter / freedom, _LEAST_VARIANCE)
    quality = {
        node: Interval(one.mean, math.sqrt(variance / one.weight)) for node, one in moments.items()
    }

    known = [node for node, one in moments.items() if one.weight >= LEAST_EVIDENCE]
    in_good_standing = [node for node in known if histories[node].state is not State.QUARANTINED]
    in_good_standing.sort(key=lambda node: quality[node].mean, reverse=True)
    better = in_good_standing[: math.ceil(len(known) / 2)]
    if len(known) < 2 or not better:
        return Comparison(quality, {})

    weights = [moments[node].weight for node in better]
    level = fmean([quality[node].mean for node in better], weights)
    reliability = fmean([histories[node].reliability for node in better], weights)
    level_error = math.sqrt(variance / sum(weights))

    def gap(node: str) -> Interval:
        # A lead that may have come from turning hard prompts away is not held against others.
        fair_level = level * min(reliability / histories[node].reliability, 1.0)
        own = quality[node]
        # Scores are far from normal, so the mean of a few has heavier tails than its error says.
        widening = math.sqrt(1 + _FEW_SCORES / moments[node].weight)
        return Interval(fair_level - own.mean, widening * math.hypot(own.error, level_error))

    return Comparison(quality, {node: gap(node) for node in known})


def pool(gaps: Sequence[Interval]) -> Interval | None:
    """One gap from those found under several judges, each weighted by its precision."""
    if not gaps:
        return None
    precisions = [gap.error**-2 for gap in gaps]
    return Interval(fmean([gap.mean for gap in gaps], precisions), sum(precisions) ** -0.5)
