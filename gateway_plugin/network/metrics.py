"""The network's metrics. A node's gauges are read at each scrape, so they leave when it does."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from gateway_plugin.network.membership import Membership

_NODE_GAUGES = {
    "reputation": ("reputation", "A node's recent scores, adjusted for difficulty."),
    "reputation_low": ("low", "The low end of the reputation's 95% interval."),
    "reputation_high": ("high", "The high end of the reputation's 95% interval."),
    "weight": ("weight", "A node's share of traffic, beside 1 for the most favoured."),
    "flagged": ("flagged", "1 for a node that scores below the others of its model."),
}


class NetworkMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"assay_{name}", text, labels, registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"assay_{name}", text, registry=registry)

        self.ledger_up = gauge("ledger_up", "0 while the ledger cannot be used.")
        self.pending = gauge("ledger_pending_scores", "Scores waiting to be written.")
        self.dropped = counter("ledger_dropped_scores", "Scores lost while the ledger was down.")
        self.audits = counter("audits", "Audits that were drawn.", "kind", "result")
        self.audit_spend = counter("audit_spend_usd", "Cost of the audits' answers.")
        self.rounds = counter("consensus_rounds", "Rounds that have closed.", "result")


class MembershipCollector(Collector):
    def __init__(self, roster: "Membership") -> None:
        self._roster = roster

    def collect(self) -> Iterator[Metric]:
        rows = self._roster.table()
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
        for evaluator, trust in self._roster.view.trusts.items():
            trusts.add_metric([evaluator], trust)
        yield from (states, trusts)
