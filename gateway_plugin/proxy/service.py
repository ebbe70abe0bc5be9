"""Tries nodes, and then other models, until one answers."""

import time
from collections.abc import Callable, Sequence
from itertools import islice

from gateway_plugin.errors import AssayError, DeadlineExceeded, Overloaded, Unavailable
from gateway_plugin.nodes.fleet import Fleet, leases
from gateway_plugin.nodes.node import Node
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.plan import Plan
from gateway_plugin.proxy.request import ProxyRequest
from gateway_plugin.proxy.upstream import Send, Upstream

_DEFAULT_PAUSE_SECONDS = 1.0


class ProxyService:
    def __init__(self, fleet: Fleet, record: Callable[[Attempt], None]) -> None:
        self._fleet = fleet
        self._record = record
        self._upstream = Upstream()

    async def close(self) -> None:
        await self._upstream.close()

    async def forward(self, call: ProxyRequest, plan: Plan, send: Send) -> Attempt:
        """The exchange that settled the call. If none does, an error says what each node did."""
        groups = plan.groups(self._fleet, call)
        attempts = []
        for node in islice(leases(groups, call.affinity), plan.config.upstream.max_attempts):
            exchange = Attempt(call, plan, node.model, node)
            try:
                await self._upstream.ask(exchange, node, send)
            finally:
                node.health.release()
                self._record(exchange)
            if exchange.settled:
                return exchange
            attempts.append(exchange)
        raise give_up(call, plan, [node for group in groups for node in group], attempts)


def update_health(exchange: Attempt) -> None:
    """Only what is the node's own fault counts toward its breaker."""
    if exchange.node is None:
        return
    health, limits, now = exchange.node.health, exchange.plan.config.upstream, exchange.ended
    if exchange.outcome is Outcome.OK:
        health.succeeded()
    elif exchange.outcome is Outcome.RATE_LIMITED:
        asked = exchange.retry_after
        health.cool_down(now, _DEFAULT_PAUSE_SECONDS if asked is None else asked)
    elif exchange.outcome in (Outcome.FAILED, Outcome.TIMED_OUT):
        health.failed(now, limits.breaker_failures, limits.breaker_seconds)
        if exchange.retry_after:
            health.cool_down(now, exchange.retry_after)


def give_up(
    call: ProxyRequest, plan: Plan, nodes: Sequence[Node], attempts: Sequence[Attempt]
) -> AssayError:
    if not nodes:
        return Unavailable(
            f"no node serves {plan.models[0]} over {call.protocol.path}: "
            "list nodes under `models` in the file given to --config"
        )
    outcomes = {attempt.outcome for attempt in attempts}
    if outcomes <= {Outcome.RATE_LIMITED}:
        wait = min(node.health.cooling_for(time.monotonic()) for node in nodes)
        return Overloaded("every node is full or rate-limited", wait or _DEFAULT_PAUSE_SECONDS)
    story = "; ".join(f"{attempt.node_name} {attempt.fault}" for attempt in attempts)
    error = DeadlineExceeded if outcomes == {Outcome.TIMED_OUT} else Unavailable
    return error(f"no node answered: {story}")
