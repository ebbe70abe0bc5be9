"""Every node that the gateway can send to."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from gateway_plugin.config.models import ModelConfig, NodeConfig
from gateway_plugin.nodes.health import Health
from gateway_plugin.nodes.node import Node, node_tag
from gateway_plugin.processes.worker import Worker


@dataclass(frozen=True, slots=True)
class RegisteredNode:
    """One model of a node that registered itself."""

    model: str
    config: NodeConfig
    api_key: str | None = field(repr=False)
    owner: str


class Fleet:
    """The configured and the registered nodes, by model and by tag."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._by_tag: dict[str, Node] = {}
        self._by_model: dict[str, list[Node]] = {}

    def __iter__(self) -> Iterator[Node]:
        return iter(self._by_tag.values())

    def configure(
        self, models: Mapping[str, ModelConfig], registered: Iterable[RegisteredNode] = ()
    ) -> list[Node]:
        """Take these nodes, and return those that left. The rest keep their health."""
        nodes = [
            self._node(name, node, node.api_key())
            for name, model in models.items()
            for node in model.nodes
        ]
        nodes += [self._node(one.model, one.config, one.api_key, one.owner) for one in registered]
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

    def nodes_for(self, model: str, protocol: str) -> list[Node]:
        """The model's nodes that take this protocol and may get traffic."""
        nodes = self._by_model.get(model, ())
        return [node for node in nodes if protocol in node.config.protocols and node.weight > 0]

    def _node(self, model: str, config: NodeConfig, api_key: str | None, owner: str = "") -> Node:
        tag = node_tag(model, config.name)
        known = self._by_tag.get(tag)
        health = known.health if known else Health(tag, self._worker)
        return Node(model, config, health, tag, api_key, owner)
