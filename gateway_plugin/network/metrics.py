"""Gauges of each node and evaluator. They are read at each scrape, so they leave when it does."""

import time
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gateway_plugin.network.membership import Membership
from gateway_plugin.nodes.fleet import Fleet

_NODE_GAUGES = {
    "reputation": ("reputation", "A node's recent scores, adjusted for difficulty."),
    "reputation_low": ("low", "The low end of the reputation's 95% interval."),
    "reputation_high": ("high", "The high end of the reputation's 95% interval."),
    "weight": ("weight", "A node's share of traffic, beside 1 for the most favoured."),
    "flagged": ("flagged", "1 for a node that scores below the others of its model."),
}


class MembershipCollector(Collector):
    def __init__(self, membership: Membership, fleet: Fleet) -> None:
        self._membership = membership
        self._fleet = fleet

    def collect(self) -> Iterator[Metric]:
        yield from self._health()
        rows = self._membership.table()
        for name, (attribute, text) in _NODE_GAUGES.items():
            family = GaugeMetricFamily(f"assay_node_{name}", text, labels=["model", "node"])
            for row in rows:
                if (value := getattr(row, attribute)) is not None:
                    family.add_metric([row.model, row.node], value)
            yield family
        states = GaugeMetricFamily(
            "assay_node_state", "1 for the state of each node.", labels=["model", "node", "state"]
        )
        for row in rows:
            states.add_metric([row.model, row.node, row.state], 1)
        trusts = GaugeMetricFamily(
            "assay_evaluator_trust", "An evaluator's weight, up to 1.", labels=["evaluator"]
        )
        for evaluator, trust in self._membership.view.trusts.items():
            trusts.add_metric([evaluator], trust)
        yield from (states, trusts)

    def _health(self) -> Iterator[Metric]:
        labels = ["model", "node"]
        load = GaugeMetricFamily(
            "assay_node_in_flight", "Requests at a node, from all workers.", labels=labels
        )
        available = GaugeMetricFamily(
            "assay_node_available", "0 while tripped or asking for a pause.", labels=labels
        )
        for node in self._fleet:
            load.add_metric([node.model, node.name], node.health.in_flight)
            available.add_metric([node.model, node.name], not node.health.resting(time.monotonic()))
        yield from (load, available)
