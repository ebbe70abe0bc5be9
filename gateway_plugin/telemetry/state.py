"""Metrics that are read off the gateway's state at each scrape."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from gateway_plugin.server.gateway import Gateway


class StateCollector(Collector):
    def __init__(self, gateway: "Gateway") -> None:
        self._gateway = gateway

    def collect(self) -> Iterator[Metric]:
        gateway = self._gateway
        yield GaugeMetricFamily("assay_in_flight", "Requests being served.", gateway.in_flight)
        yield GaugeMetricFamily(
            "assay_config_refused",
            "1 while the configuration on disk is not the one serving.",
            gateway.reloader.error is not None,
        )
        yield from self._artifacts()
        yield from self._nodes()
        router = gateway.snapshot.router.model
        if (drift := gateway.drift.distance(router.version, router.cluster_shares)) is not None:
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
        slots = {slot.kind.name: slot for slot in self._gateway.slots}
        for kind, slot in (slots | {"router_canary": self._gateway.snapshot.canary}).items():
            if loaded := slot.loaded:
                serving.add_metric([kind, loaded.artifact.version], 1)
            refused.add_metric([kind], len(slot.refusals))
            failures.add_metric([kind], slot.refusal_count)
        yield from (serving, refused, failures)

    def _nodes(self) -> Iterator[Metric]:
        labels = ["model", "node"]
        load = GaugeMetricFamily(
            "assay_node_in_flight", "Requests at a node, from all workers.", labels=labels
        )
        available = GaugeMetricFamily(
            "assay_node_available", "0 while tripped or asking for a pause.", labels=labels
        )
        now = time.monotonic()
        for node in self._gateway.fleet:
            health = node.health
            load.add_metric([node.model, node.name], health.in_flight)
            resting = health.tripped(now) or health.cooling_for(now)
            available.add_metric([node.model, node.name], not resting)
        yield from (load, available)
