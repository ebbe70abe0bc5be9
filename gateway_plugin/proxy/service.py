"""The proxy service: plans a request, reserves nodes for it, and records each attempt."""

import asyncio
import time
from collections.abc import Callable, Sequence
from itertools import islice, takewhile

from gateway_plugin.errors import AssayError, DeadlineExceeded, Overloaded, Unavailable
from gateway_plugin.nodes.fleet import Fleet
from gateway_plugin.nodes.node import Node
from gateway_plugin.nodes.picking import reserve_nodes
from gateway_plugin.proxy.accounting import count_attempt, count_decision, log_attempt
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.plan import Plan, make_plan
from gateway_plugin.proxy.request import ProxyRequest
from gateway_plugin.proxy.upstream import Send, Upstream
from gateway_plugin.runtime.runtime import Runtime
from gateway_plugin.telemetry.metrics import Metrics

_DEFAULT_PAUSE_SECONDS = 1.0


class ProxyService:
    """Every transport calls `plan` first. The HTTP proxy then calls `forward`. Envoy sends the
    request itself, so its processor calls `reserve`, and later `finish` or `abandon`.

    `observers` hear of each finished attempt, on the event loop, once the reply is out.
    """

    def __init__(
        self, runtime: Runtime, fleet: Fleet, upstream: Upstream, metrics: Metrics
    ) -> None:
        self.observers: list[Callable[[Attempt], None]] = []
        self._runtime = runtime
        self._fleet = fleet
        self._upstream = upstream
        self._metrics = metrics

    async def plan(self, request: ProxyRequest) -> Plan:
        return await make_plan(self._runtime.snapshot, self._fleet, request)

    async def forward(self, request: ProxyRequest, plan: Plan, send: Send) -> Attempt:
        """Try nodes, and then other models, until one answers. If none does, raise why."""
        groups = plan.nodes(self._fleet, request)
        failed = []
        limit = plan.config.upstream.max_attempts
        for node in islice(reserve_nodes(groups, request.affinity), limit):
            attempt = Attempt(request, plan, node.model, node, reserved=node)
            try:
                await self._upstream.ask(attempt, node, send)
            finally:
                self.finish(attempt)
            if attempt.settled:
                return attempt
            failed.append(attempt)
        raise _no_answer(request, plan, groups, failed)

    def reserve(self, request: ProxyRequest, plan: Plan) -> Attempt:
        """Begin an attempt on the best model with room. One with no node here always has room,
        since it is for the transport to find."""
        listed = {node.model for node in self._fleet}
        ahead = len(list(takewhile(listed.__contains__, plan.models)))
        groups = plan.nodes(self._fleet, request)[:ahead]
        if node := next(reserve_nodes(groups, request.affinity), None):
            return Attempt(request, plan, node.model, node, reserved=node)
        if ahead < len(plan.models):
            return Attempt(request, plan, plan.models[ahead], None, reserved=None)
        raise _no_answer(request, plan, groups, [])

    def reassign(self, attempt: Attempt, node: Node | None) -> None:
        """Note the node that really answered, or None if that is unknown."""
        if node and attempt.reserved and node is not attempt.reserved:
            attempt.reserved.health.release()
            node.health.acquire(None, attempt.started)
            attempt.reserved = node
        attempt.node = node

    def finish(self, attempt: Attempt) -> None:
        """End an attempt whose outcome is known."""
        if attempt.reserved:
            attempt.reserved.health.release()
        attempt.ended = time.monotonic()
        if attempt.node:
            _update_health(attempt, attempt.node)
        asyncio.get_running_loop().call_soon(self._report, attempt)

    def abandon(self, attempt: Attempt) -> None:
        """End an attempt whose reply was not seen. Only its routing decision is counted."""
        if attempt.reserved:
            attempt.reserved.health.release()
        count_decision(self._metrics, attempt)

    def _report(self, attempt: Attempt) -> None:
        count_attempt(self._metrics, attempt)
        log_attempt(attempt)
        for observe in self.observers:
            observe(attempt)


def _update_health(attempt: Attempt, node: Node) -> None:
    """Only what is the node's own fault counts toward its circuit breaker."""
    health, limits, now = node.health, attempt.plan.config.upstream, attempt.ended
    if attempt.outcome is Outcome.OK:
        health.succeeded()
    elif attempt.outcome is Outcome.RATE_LIMITED:
        asked = attempt.retry_after
        health.cool_down(now, _DEFAULT_PAUSE_SECONDS if asked is None else asked)
    elif attempt.outcome in (Outcome.FAILED, Outcome.TIMED_OUT):
        health.failed(now, limits.breaker_failures, limits.breaker_seconds)
        if attempt.retry_after:
            health.cool_down(now, attempt.retry_after)


def _no_answer(
    request: ProxyRequest, plan: Plan, groups: Sequence[list[Node]], failed: Sequence[Attempt]
) -> AssayError:
    """The error for a request that no node answered."""
    nodes = [node for group in groups for node in group]
    if not nodes:
        return Unavailable(
            f"no node serves {plan.models[0]} over {request.protocol.path}: "
            "list nodes under `models` in the file given to --config"
        )
    outcomes = {attempt.outcome for attempt in failed}
    if outcomes <= {Outcome.RATE_LIMITED}:
        wait = min(node.health.cooling_for(time.monotonic()) for node in nodes)
        return Overloaded("every node is full or rate-limited", wait or _DEFAULT_PAUSE_SECONDS)
    faults = "; ".join(f"{attempt.node_name} {attempt.fault}" for attempt in failed)
    error = DeadlineExceeded if outcomes == {Outcome.TIMED_OUT} else Unavailable
    return error(f"no node answered: {faults}")
