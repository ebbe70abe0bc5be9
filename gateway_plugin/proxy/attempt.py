"""The record of one attempt to get an answer."""

import time
from dataclasses import dataclass, field
from enum import StrEnum

from gateway_plugin.nodes.node import Node
from gateway_plugin.protocols.protocol import Answer
from gateway_plugin.proxy.plan import Plan
from gateway_plugin.proxy.request import ProxyRequest


class Outcome(StrEnum):
    OK = "ok"
    REJECTED = "rejected"  # the node found fault with the request
    UNSUPPORTED = "unsupported"  # the node does not serve this path, model or caller
    RATE_LIMITED = "rate_limited"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"  # the client left


@dataclass(slots=True)
class Attempt:
    """Filled in while the attempt runs, and read by observers once it has ended.

    `node` is None where another proxy sent the request and did not say where. Times are on the
    monotonic clock; `first_event` is set once part of a stream has gone to the client.
    """

    call: ProxyRequest
    plan: Plan
    model: str
    node: Node | None
    outcome: Outcome = Outcome.CANCELLED
    fault: str = ""
    status: int = 0
    retry_after: float | None = None
    body: bytes = b""
    answer: Answer = field(default_factory=Answer)
    started: float = field(default_factory=time.monotonic)
    first_event: float | None = None
    ended: float = 0.0

    @property
    def node_name(self) -> str:
        return self.node.name if self.node else ""

    @property
    def settled(self) -> bool:
        """The client has had its reply, or part of it, so no other node can take over."""
        return self.first_event is not None or self.outcome in (Outcome.OK, Outcome.REJECTED)

    def end(self, outcome: Outcome, fault: str = "") -> None:
        """`fault` is in the gateway's words, never the node's, since it is logged."""
        self.outcome, self.fault = outcome, fault
