"""How far recent traffic lies from the prompts that the router was trained on."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from gateway_plugin.routing.decision import Decision

_WINDOW = 1000
_FEWEST = 100


class Drift:
    def __init__(self) -> None:
        self._recent: deque[tuple[str, Sequence[float]]] = deque(maxlen=_WINDOW)

    def observe(self, decision: Decision) -> None:
        self._recent.append((decision.artifact_version, decision.mixture))

    def distance(self, version: str, training_shares: Sequence[float]) -> float | None:
        """Total variation between the clusters' shares, or None with too little traffic."""
        mixtures = [mixture for seen, mixture in self._recent if seen == version]
        if len(mixtures) < _FEWEST:
            return None
        return float(np.abs(np.mean(mixtures, axis=0) - np.asarray(training_shares)).sum() / 2)
