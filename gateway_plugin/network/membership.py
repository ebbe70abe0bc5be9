"""Keeps the fleet in step with the configuration and the ledger: who is in it, at what weight."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace

from gateway_plugin.config import Config
from gateway_plugin.config.allow_list import is_allowed
from gateway_plugin.config.server import Role
from gateway_plugin.network.ledger.members import Member
from gateway_plugin.network.ledger.writer import LedgerView
from gateway_plugin.network.reputation.scoreboard import Scoreboard
from gateway_plugin.network.reputation.standing import Standing, State
from gateway_plugin.network.reputation.steering import traffic_weights, trust_in
from gateway_plugin.nodes.fleet import Fleet, RegisteredNode
from gateway_plugin.nodes.node import Node, node_tag
from gateway_plugin.telemetry.metrics import Metrics

_RELAYED_SECONDS = 600.0


@dataclass(frozen=True, slots=True)
class NodeRow:
    """One node of one model. `reputation` and its 95% interval are None until it is scored."""

    model: str
    node: str
    state: State
    weight: float
    in_flight: int
    scores: int
    reputation: float | None
    low: float | None
    high: float | None
    flagged: bool
    evidence: str


def configured_names(config: Config) -> set[str]:
    return {node.name for model in config.models.values() for node in model.nodes}


class Membership:
    """Who is in the fleet, and each node's standing, from the latest `view` of the ledger."""

    def __init__(self, fleet: Fleet, metrics: Metrics, config: Config) -> None:
        self.view = LedgerView()
        self._fleet = fleet
        self._metrics = metrics
        self._retired: set[str] = set()
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config = config
        self._registered: dict[Member, list[RegisteredNode]] = {}
        self._update_fleet()

    def update(self, view: LedgerView) -> None:
        before, self.view = self.view, view
        if view.members != before.members:
            self._update_fleet()
        elif view.revision != before.revision:
            self._update_weights()

    def standing(self, model: str, node: str, owner: str) -> Standing:
        standing = (self.view.boards.get(model) or Scoreboard()).standing(node, owner)
        return replace(standing, state=State.BANNED) if node in self.view.bans else standing

    def trust(self, model: str, node: str, owner: str) -> float:
        """How much the node's answers count as peers, in 0..1."""
        return trust_in(self.standing(model, node, owner))

    def count_score(self, model: str, node: Node | None, score: float) -> None:
        if node is None or self._fleet.find(node.tag):
            self._metrics.node_scores.labels(model, node.name if node else "").observe(score)

    def drop_metrics_if_gone(self, node: Node) -> None:
        """A request that ends after its node has left makes that node's series anew."""
        if not self._fleet.find(node.tag):
            self._metrics.forget_node(node.model, node.name)

    def table(self) -> list[NodeRow]:
        """The fleet, and the nodes whose answers were lately submitted from another transport."""
        owners: dict[str, dict[str, str]] = defaultdict(dict)
        for node in self._fleet:
            owners[node.model][node.name] = node.owner
        for model, name in self._relayed():
            owners[model].setdefault(name, "")
        return [
            self._row(model, name, owners[model][name], weight)
            for model in sorted(owners)
            for name, weight in sorted(self._weights(model, owners[model]).items())
        ]

    def rows_of(self, name: str) -> list[NodeRow]:
        """One node's rows, for a node of the fleet."""
        found = (self._fleet.find(node_tag(model, name)) for model in self._config.models)
        return [self._row(node.model, name, node.owner, node.weight) for node in found if node]

    def _row(self, model: str, name: str, owner: str, weight: float) -> NodeRow:
        standing = self.standing(model, name, owner)
        node = self._fleet.find(node_tag(model, name))
        reputation, low, high = standing.reputation
        return NodeRow(
            model,
            name,
            standing.state,
            weight,
            node.health.in_flight if node else 0,
            standing.scores,
            reputation,
            low,
            high,
            standing.flagged,
            standing.evidence,
        )

    def _relayed(self) -> list[tuple[str, str]]:
        since = time.time() - _RELAYED_SECONDS
        return [
            (model, name)
            for model, board in self.view.boards.items()
            for name, history in board.histories.items()
            if history.seen > since
            and not history.owner
            and node_tag(model, name) not in self._retired
        ]

    def _update_fleet(self) -> None:
        self._registered = {
            member: self._registered[member] if member in self._registered else self._admit(member)
            for member in self.view.members
        }
        registered = [node for listed in self._registered.values() for node in listed]
        for node in self._fleet.configure(self._config.models, registered):
            self._metrics.forget_node(node.model, node.name)
            if not node.owner:
                self._retired.add(node.tag)
        self._update_weights()

    def _admit(self, member: Member) -> list[RegisteredNode]:
        """The member's models that are still allowed: a key or URL may have been withdrawn."""
        config = self._config
        keys = [key for key in config.keys if key.name == member.owner]
        if config.keys and not any(key.roles & {Role.NODE, Role.ADMIN} for key in keys):
            return []
        if member.name in configured_names(config):
            return []
        listing = member.read_listing()
        return [
            RegisteredNode(model, node, listing.api_key or None, member.owner)
            for model, node in listing.models.items()
            if model in config.models
            and all(key.models is None or model in key.models for key in keys)
            and is_allowed(node.url, config.network.allowed_urls)
        ]

    def _update_weights(self) -> None:
        by_model: dict[str, list[Node]] = defaultdict(list)
        for node in self._fleet:
            by_model[node.model].append(node)
        for model, nodes in by_model.items():
            weights = self._weights(model, {node.name: node.owner for node in nodes})
            for node in nodes:
                node.weight = weights[node.name]

    def _weights(self, model: str, owners: dict[str, str]) -> dict[str, float]:
        policy = self._config.network.reputation
        if not policy.steer:
            return {name: float(name not in self.view.bans) for name in owners}
        standings = {name: self.standing(model, name, owner) for name, owner in owners.items()}
        return traffic_weights(standings, owners, policy.exploration)
