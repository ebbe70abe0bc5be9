"""Finds when a model got worse, since its scores from before then are out of date."""

from collections import defaultdict
from collections.abc import Sequence

from gateway_plugin.learning.shortfall import Source
from trainers.traffic.evidence import Observation

_WARM_UP_SCORES = 50
# Page's CUSUM test. It finds a drop of 0.3 after some 60 scores, and ignores one under the slack.
_SLACK = 0.1
_THRESHOLD = 12.0


def find_changepoints(seen: Sequence[Observation]) -> dict[str, float]:
    """When each model that got worse last did so. Most of the keys that use it must agree."""
    series: dict[tuple[str, str, Source], list[Observation]] = defaultdict(list)
    for one in sorted(seen, key=lambda one: one.served.at):
        series[one.served.model, one.served.key, one.source].append(one)
    by_key: dict[str, dict[str, float]] = defaultdict(dict)
    for (model, key, _), scores in series.items():
        if len(scores) > 2 * _WARM_UP_SCORES:
            by_key[model][key] = max(by_key[model].get(key, 0.0), _latest_changepoint(scores))
    agreed = {model: sorted(at.values())[(len(at) - 1) // 2] for model, at in by_key.items()}
    return {model: at for model, at in agreed.items() if at}


def _latest_changepoint(scores: Sequence[Observation]) -> float:
    """The time of the last CUSUM alarm on expected less actual scores, or 0 for none."""
    changepoint = began = total = excess = 0.0
    count = 0
    for one in scores:
        gap = one.served.expected - one.score
        if not excess:
            began = one.served.at
        if count >= _WARM_UP_SCORES:
            excess = max(excess + gap - total / count - _SLACK, 0.0)
        total, count = total + gap, count + 1
        if excess > _THRESHOLD:
            changepoint, total, excess, count = began, 0.0, 0.0, 0
    return changepoint
