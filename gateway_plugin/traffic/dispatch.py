"""Tries nodes, and then other models, until one answers."""

import time
from collections.abc import Callable, Sequence
from itertools import islice

from gateway_plugin.errors import AssayError, DeadlineExceeded, Overloaded, Unavailable
from gateway_plugin.nodes.fleet import Fleet, leases
from gateway_plugin.nodes.node import Node
from gateway_plugin.traffic.call import Call
from gateway_plugin.traffic.exchange import Exchange, Outcome
from gateway_plugin.traffic.plan import Plan
from gateway_plugin.traffic.upstream import Send, Upstream

_DEFAULT_PAUSE_SECONDS = 1.0


class Dispatcher:
    def __init__(self, fleet: Fleet, record: Callable[[Exchange], None]) -> None:
        self._fleet = fleet
        self._record = record
        self._upstream = Upstream()

    async def close(self) -> None:
        await self._upstream.close()

    async def forward(self, call: Call, plan: Plan, send: Send) -> Exchange:
        """The exchange that settled the call. If none does, an error says what each node did."""
        groups = plan.groups(self._fleet, call)
        attempts = []
        for node in islice(leases(groups, call.affinity), plan.config.upstream.max_attempts):
            exchange = Exchange(call, plan, node.model, node)
            try:
                await self._upstream.ask(exchange, node, send)
            finally:
                node.health.release()
                self._record(exchange)
            if exchange.settled:
                return exchange
            attempts.append(exchange)
        raise give_up(call, plan, [node for group in groups for node in group], attempts)


def update_health(exchange: Exchange) -> None:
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
    call: Call, plan: Plan, nodes: Sequence[Node], attempts: Sequence[Exchange]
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
