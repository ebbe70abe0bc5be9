"""One model on one server."""

import hashlib
from dataclasses import dataclass, field

from gateway_plugin.config.models import NodeConfig
from gateway_plugin.nodes.health import Health


def node_tag(model: str, name: str) -> str:
    """A short name for the pair, the same on every replica."""
    return hashlib.sha256(f"{model}\n{name}".encode()).hexdigest()[:12]


@dataclass(eq=False, slots=True)
class Node:
    """`weight` is its share of new conversations beside its peers; at 0 it gets none.

    `owner` is the key that registered it, and is empty for a node of the configuration.
    """

    model: str
    config: NodeConfig
    health: Health
    tag: str
    api_key: str | None = field(default=None, repr=False)
    owner: str = ""
    weight: float = 1.0

    @property
    def name(self) -> str:
        return self.config.name
