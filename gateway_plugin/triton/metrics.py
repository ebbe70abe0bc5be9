"""Assay's series on Triton's metrics endpoint."""

import os
from collections import Counter, deque
from typing import Any

import triton_python_backend_utils as backend

from gateway_plugin.artifacts.slot import Slot


class _Family:
    """One process's series of a metric.

    Triton removes a series when any of its holders lets go, as the old instance does in a reload.
    The `pid` label keeps two from ever holding the same one.
    """

    def __init__(self, name: str, description: str, kind: Any, model: str) -> None:
        self._definition = (f"assay_triton_{name}", description, kind)
        self._family: Any = None
        self._labels = {"model": model, "pid": str(os.getpid())}
        self._series: dict[tuple[str, ...], Any] = {}

    def series(self, **labels: str) -> Any:
        key = tuple(labels.values())
        if key not in self._series:
            self._family = self._family or backend.MetricFamily(*self._definition)
            self._series[key] = self._family.Metric(self._labels | labels)
        return self._series[key]

    def add(self, label: str, values: deque[str]) -> None:
        """Count and remove `values`, to which another thread may be adding."""
        for value, times in Counter(values.popleft() for _ in range(len(values))).items():
            self.series(**{label: value}).increment(times)

    def clear(self) -> None:
        """A series lasts as long as the family object that made it."""
        self._series.clear()
        self._family = None


class InstanceMetrics:
    """Each update is a round trip to the server, so requests only add to `outcomes` and `exits`."""

    def __init__(self, model: str) -> None:
        counter, gauge = backend.MetricFamily.COUNTER, backend.MetricFamily.GAUGE
        self.outcomes: deque[str] = deque()
        self.exits: deque[str] = deque()
        self._rows = _Family("rows_total", "Rows, by how they ended.", counter, model)
        self._exits = _Family("cascade_exits_total", "Answers, by their last tier.", counter, model)
        self._serving = _Family("artifact_serving", "The version that serves.", gauge, model)
        self._refused = _Family("artifact_refused", "Versions that do not load.", gauge, model)
        self._shown: tuple[str | None, int] | None = None

    def report(self, slot: Slot[Any]) -> None:
        self._exits.add("tier", self.exits)
        self._rows.add("outcome", self.outcomes)
        version = slot.loaded.artifact.version if slot.loaded else None
        if self._shown == (version, len(slot.refusals)):
            return
        self._shown = (version, len(slot.refusals))
        self._refused.series().set(len(slot.refusals))
        self._serving.clear()
        if version:
            self._serving.series(version=version).set(1)

    def clear(self) -> None:
        """Triton would go on showing the series of an instance that has ended."""
        for family in (self._rows, self._exits, self._serving, self._refused):
            family.clear()
