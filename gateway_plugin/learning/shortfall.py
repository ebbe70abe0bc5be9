"""How far each model's live scores fall below what its profile forecast for the same prompts."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from enum import StrEnum

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

_WINDOW = 200
_FEWEST = 30
_MEMORY_SECONDS = 24 * 3600
_STANDARD_ERRORS = 2


class Source(StrEnum):
    JUDGES = "judges"
    FEEDBACK = "feedback"


class Shortfall(Collector):
    def __init__(self) -> None:
        self._recent: dict[tuple[Source, str], deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_WINDOW)
        )

    def observe(self, source: Source, model: str, expected: float, score: float) -> None:
        self._recent[source, model].append((time.monotonic(), expected - score))

    def by_model(self, source: Source) -> dict[str, float]:
        """The part of each mean shortfall that chance does not explain.

        The judges' scale is not the profile's, so what all the other models also lack is put down
        to the judges.
        """
        since = time.monotonic() - _MEMORY_SECONDS
        windows = {
            model: np.array([gap for at, gap in recent if at > since])
            for (kind, model), recent in self._recent.items()
            if kind is source
        }
        windows = {model: gaps for model, gaps in windows.items() if len(gaps) >= _FEWEST}
        found = {}
        for model, gaps in windows.items():
            others = (theirs.mean() for other, theirs in windows.items() if other != model)
            shared = max(min(others, default=0), 0) if source is Source.JUDGES else 0
            doubt = _STANDARD_ERRORS * gaps.std() / len(gaps) ** 0.5
            found[model] = max(float(gaps.mean() - shared - doubt), 0.0)
        return found

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily(
            "assay_model_shortfall",
            "How far recent scores are below the model's profile, 0 to 1.",
            labels=["model", "source"],
        )
        for source in Source:
            for model, shortfall in self.by_model(source).items():
                family.add_metric([model, source], shortfall)
        yield family
