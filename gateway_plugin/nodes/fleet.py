"""Every node that the gateway can send to."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gateway_plugin.config.models import ModelConfig, NodeConfig
from gateway_plugin.nodes.health import Health
from gateway_plugin.nodes.node import Node, node_tag
from gateway_plugin.nodes.picking import preference
from gateway_plugin.processes.worker import Worker


@dataclass(frozen=True, slots=True)
class RegisteredNode:
    """One model of a node that registered itself."""

    model: str
    config: NodeConfig
    api_key: str | None = field(repr=False)
    owner: str


class Fleet:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._by_tag: dict[str, Node] = {}
        self._by_model: dict[str, list[Node]] = {}

    def __iter__(self) -> Iterator[Node]:
        return iter(self._by_tag.values())

    def configure(
        self, models: Mapping[str, ModelConfig], guests: Iterable[RegisteredNode] = ()
    ) -> list[Node]:
        """Take these nodes, and return those that left. The rest keep their health."""
        nodes = [
            self._node(name, node, node.api_key())
            for name, model in models.items()
            for node in model.nodes
        ]
        nodes += [self._node(one.model, one.config, one.api_key, one.owner) for one in guests]
        before, self._by_tag = self._by_tag, {node.tag: node for node in nodes}
        self._by_model = {}
        for node in nodes:
            self._by_model.setdefault(node.model, []).append(node)
        departed = [node for tag, node in before.items() if tag not in self._by_tag]
        for node in departed:
            self._worker.discard(node.tag)
        return departed

    def find(self, tag: str) -> Node | None:
        return self._by_tag.get(tag)

    def speaking(self, model: str, protocol: str) -> list[Node]:
        nodes = self._by_model.get(model, ())
        return [node for node in nodes if protocol in node.config.protocols and node.weight > 0]

    def _node(self, model: str, config: NodeConfig, api_key: str | None, owner: str = "") -> Node:
        tag = node_tag(model, config.name)
        known = self._by_tag.get(tag)
        health = known.health if known else Health(tag, self._worker)
        return Node(model, config, health, tag, api_key, owner)


def leases(groups: Sequence[Sequence[Node]], affinity: bytes) -> Iterator[Node]:
    """Yield nodes to try, each with a place acquired that the caller must release.

    `groups` holds each acceptable model's nodes, best model first. A full node, or one that asked
    for a pause, is passed over. Tripped nodes come last, as a better bet than refusing outright.
    """
    tripped = []
    for group in groups:
        for node in preference(group, affinity):
            if node.health.tripped(time.monotonic()):
                tripped.append(node)
            elif _acquire(node):
                yield node
    yield from filter(_acquire, tripped)


def _acquire(node: Node) -> bool:
    now = time.monotonic()
    return not node.health.cooling_for(now) and node.health.acquire(
        node.config.max_concurrency, now
    )
