"""Metrics of the configuration, the artifacts and routing drift, read at each scrape."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from gateway_plugin.runtime.runtime import Runtime
from gateway_plugin.telemetry.drift import Drift


class RuntimeCollector(Collector):
    def __init__(self, runtime: Runtime, drift: Drift) -> None:
        self._runtime = runtime
        self._drift = drift

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "assay_config_refused",
            "1 while the configuration on disk is not the one serving.",
            self._runtime.config_error is not None,
        )
        yield from self._artifacts()
        router = self._runtime.snapshot.router.model
        if (drift := self._drift.distance(router.version, router.cluster_shares)) is not None:
            yield GaugeMetricFamily(
                "assay_route_drift", "Distance of traffic from the training mix, 0 to 1.", drift
            )

    def _artifacts(self) -> Iterator[Metric]:
        serving = GaugeMetricFamily(
            "assay_artifact_info", "The versions that serve.", labels=["kind", "version"]
        )
        refused = GaugeMetricFamily(
            "assay_artifact_refused", "Wanted versions that do not load.", labels=["kind"]
        )
        failures = CounterMetricFamily(
            "assay_artifact_load_failures", "Times that a version was refused.", labels=["kind"]
        )
        slots = {slot.kind.name: slot for slot in self._runtime.slots}
        for kind, slot in (slots | {"router_canary": self._runtime.snapshot.canary}).items():
            if loaded := slot.loaded:
                serving.add_metric([kind, loaded.artifact.version], 1)
            refused.add_metric([kind], len(slot.refusals))
            failures.add_metric([kind], slot.refusal_count)
        yield from (serving, refused, failures)
