"""The order in which a conversation tries a model's nodes."""

import hashlib
import math
from collections.abc import Sequence

from gateway_plugin.nodes.node import Node

_TOLERATED_RATIO = 1.25
_TOLERATED_EXCESS = 0.75


def preference(nodes: Sequence[Node], affinity: bytes) -> list[Node]:
    """The conversation's home node first, unless it is clearly the busier; then by load.

    Home is by weighted rendezvous hashing, so replicas agree on it with no shared state, and a
    node that leaves moves only its own conversations.
    """
    nodes = [node for node in nodes if node.weight > 0]
    if len(nodes) < 2:
        return nodes
    home, *others = sorted(nodes, key=lambda node: _distance(node, affinity))
    # With this request counted, or an idle node would draw the overflow however low its weight.
    load = {node: (node.health.in_flight + 1) / node.weight for node in nodes}
    others.sort(key=load.__getitem__)
    if load[home] - 1 / home.weight <= load[others[0]] * _TOLERATED_RATIO + _TOLERATED_EXCESS:
        return [home, *others]
    return sorted([*others, home], key=load.__getitem__)


def _distance(node: Node, affinity: bytes) -> float:
    digest = hashlib.blake2b(affinity + node.tag.encode(), digest_size=6).digest()
    return -math.log((int.from_bytes(digest) + 0.5) / 2**48) / node.weight
