"""The record of one attempt to get an answer from one node."""

import time
from dataclasses import dataclass, field
from enum import StrEnum

from gateway_plugin.nodes.node import Node
from gateway_plugin.protocols.protocol import Answer
from gateway_plugin.proxy.plan import Plan
from gateway_plugin.proxy.request import ProxyRequest
from gateway_plugin.routing.decision import Feature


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

    `node` is None where Envoy sent the request and did not say where. `reserved` is the node whose
    load counts this attempt. Times are on the monotonic clock; `first_event` is set once part of a
    stream has gone to the client.
    """

    request: ProxyRequest
    plan: Plan
    model: str
    node: Node | None
    reserved: Node | None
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
    def served_model(self) -> str:
        """The model's name as the node knows it."""
        return (self.node and self.node.config.model) or self.model

    @property
    def settled(self) -> bool:
        """The client has had its reply, or part of it, so no other node can take over."""
        return self.first_event is not None or self.outcome in (Outcome.OK, Outcome.REJECTED)

    @property
    def can_be_judged(self) -> bool:
        """The judges read only text, so not a prompt with attachments, nor a call to a tool."""
        prompt = self.request.prompt
        used_tools = self.answer.called_tools and Feature.TOOLS in prompt.features
        return self.outcome is Outcome.OK and not (prompt.attachments or used_tools)

    @property
    def expected_quality(self) -> float | None:
        """The router's forecast of this model on this prompt, in 0..1, if it made one."""
        candidates = self.plan.decision.candidates if self.plan.decision else ()
        return next((one.quality for one in candidates if one.model == self.model), None)

    @property
    def billed_tokens(self) -> tuple[int, int]:
        """Input and output tokens, by the node's count if any: it alone sees hidden reasoning."""
        return (
            self.answer.reported_input_tokens or self.request.prompt.input_tokens,
            self.answer.reported_output_tokens or self.answer.output_tokens,
        )

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        """What these tokens cost at the model's prices, in USD."""
        prices = self.plan.config.models.get(self.model)
        return prices.cost(input_tokens, output_tokens) if prices else 0.0

    def end(self, outcome: Outcome, fault: str = "") -> None:
        """`fault` is in the gateway's words, never the node's, since it is logged."""
        self.outcome, self.fault = outcome, fault
