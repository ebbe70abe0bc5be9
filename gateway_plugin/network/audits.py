"""Requests of the gateway's own: a client's prompt again to other nodes, or a known question.

They look like any other request to a node, and are sent once the client has had its answer.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from gateway_plugin.config.network import AuditsConfig
from gateway_plugin.errors import AssayError, InvalidInput
from gateway_plugin.fileio.jsonlines import read_objects
from gateway_plugin.network.metrics import NetworkMetrics
from gateway_plugin.nodes.fleet import Fleet
from gateway_plugin.nodes.node import Node
from gateway_plugin.protocols import CHAT, RESPONSES
from gateway_plugin.protocols.protocol import Body, encode
from gateway_plugin.proxy.accounting import billed_tokens
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.plan import Plan
from gateway_plugin.proxy.request import ProxyRequest, read_call, request_id
from gateway_plugin.proxy.service import ProxyService
from gateway_plugin.routing.decision import Feature
from gateway_plugin.runtime.access import Caller
from gateway_plugin.runtime.scoring_queue import can_be_judged

AUDITOR = Caller("audit", b"")
_MOST_AT_ONCE = 32
_MOST_HIDDEN_RATIO = 20

Judge = Callable[[Sequence[Attempt], str], None]


def read_known_answers(config: AuditsConfig) -> list[tuple[str, str]]:
    """Each query with its reference."""
    if config.known_answers is None:
        return []
    known = []
    for where, row in read_objects(config.known_answers):
        query, reference = row.get("query"), row.get("reference")
        if type(reference) in (int, float):
            reference = str(reference)
        if not (isinstance(query, str) and isinstance(reference, str) and query and reference):
            raise InvalidInput(f"{where}: a known answer needs `query` and `reference`, as text")
        known.append((query, reference))
    if not known:
        raise InvalidInput(f"{config.known_answers}: no known answers in the file")
    return known


class HourlyBudget:
    """Fills at an hourly rate, up to one hour's worth. Overspending delays the next audit."""

    def __init__(self) -> None:
        self._spent = 0.0
        self._at = time.monotonic()

    def covers(self, usd: float, per_hour: float, now: float) -> bool:
        self._spent = max(self._spent - (now - self._at) * per_hour / 3600, 0.0)
        self._at = now
        return self._spent + usd <= per_hour

    def spend(self, usd: float) -> None:
        self._spent += usd


class Audits:
    """`judge` is given the answers of each audit, and the known answer if there is one."""

    def __init__(
        self,
        fleet: Fleet,
        dispatcher: ProxyService,
        judge: Judge,
        metrics: NetworkMetrics,
        workers: int,
    ) -> None:
        self._fleet = fleet
        self._dispatcher = dispatcher
        self._judge = judge
        self._metrics = metrics
        self._workers = workers
        self._lots = random.SystemRandom()
        self._allowance = HourlyBudget()
        self.known_answers: list[tuple[str, str]] = []
        self._running: set[asyncio.Task[None]] = set()

    def fan_out(self, exchange: Attempt, node: Node) -> bool:
        """Perhaps ask other nodes too. If so, `exchange` will be judged beside their answers."""
        config = exchange.plan.config.network.audits
        if not self._drawn(config.fan_out_share) or not _may_repeat(exchange.call):
            return False
        peers = self._peers(node, exchange.call, config.peers)
        call = exchange.call._replace(caller=AUDITOR)
        return bool(peers) and self._start("peers", exchange, call, peers, "")

    def quiz(self, exchange: Attempt, node: Node) -> None:
        """Perhaps put a known question to the node that has just answered."""
        share = exchange.plan.config.network.audits.known_share
        if self.known_answers and self._drawn(share) and CHAT.name in node.config.protocols:
            query, reference = self._lots.choice(self.known_answers)
            body: Body = {"model": node.model, "messages": [{"role": "user", "content": query}]}
            if exchange.call.stream:
                body["stream"] = True
            call = read_call(CHAT, encode(body), {}, AUDITOR, request_id({}))
            self._start("known", exchange, call, [node], reference)

    async def finish(self) -> None:
        """Wait for the audits under way. Cancelling this cancels them."""
        await asyncio.gather(*self._running)

    def _drawn(self, share: float) -> bool:
        return share > 0 and self._lots.random() < share

    def _peers(self, node: Node, call: ProxyRequest, count: int) -> list[Node]:
        """One node from each of `count` other owners, so that many names get no more audits."""
        now = time.monotonic()
        by_owner = defaultdict(list)
        for other in self._fleet.speaking(node.model, call.protocol.name):
            if not (other.health.tripped(now) or other.health.cooling_for(now)):
                by_owner[other.owner or other.tag].append(other)
        by_owner.pop(node.owner or node.tag, None)
        owners = self._lots.sample(list(by_owner.values()), min(count, len(by_owner)))
        return [self._lots.choice(nodes) for nodes in owners]

    def _start(
        self, kind: str, cause: Attempt, call: ProxyRequest, nodes: Sequence[Node], reference: str
    ) -> bool:
        config = cause.plan.config
        estimate = _cost(cause) * len(nodes)
        hourly = config.network.audits.usd_per_hour / self._workers
        if len(self._running) >= _MOST_AT_ONCE:
            result = "busy"
        elif not self._allowance.covers(estimate, hourly, time.monotonic()):
            result = "over_budget"
        else:
            result = "sent"
            self._allowance.spend(estimate)
            task = asyncio.create_task(self._audit(cause, call, nodes, reference, estimate))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
        self._metrics.audits.labels(kind, result).inc()
        return result == "sent"

    async def _audit(
        self,
        cause: Attempt,
        call: ProxyRequest,
        nodes: Sequence[Node],
        reference: str,
        estimate: float,
    ) -> None:
        answers = [] if reference else [cause]

        async def ask(node: Node) -> float:
            plan = Plan(cause.plan.config, (node.model,), node=node)
            with suppress(AssayError):
                exchange = await self._dispatcher.forward(call, plan, _discard)
                if can_be_judged(exchange):
                    answers.append(exchange)
                if exchange.outcome is not Outcome.REJECTED:
                    return _cost(exchange)
            return 0.0

        spent = sum(await asyncio.gather(*map(ask, nodes)))
        self._allowance.spend(spent - estimate)
        self._metrics.audit_spend.inc(spent)
        if answers:
            self._judge(answers, reference)


def _may_repeat(call: ProxyRequest) -> bool:
    """Not if the key opted out, if a tool might act twice, or if only one node has the context."""
    stateful = call.protocol is RESPONSES and any(
        call.body.get(name) for name in ("previous_response_id", "conversation", "background")
    )
    return call.caller.fan_out and Feature.TOOLS not in call.prompt.features and not stateful


def _cost(exchange: Attempt) -> float:
    """As billed, up to a bound, or one node's false claim could use up everyone's audits."""
    model = exchange.plan.config.models.get(exchange.model)
    if model is None:
        return 0.0
    counted = model.cost(exchange.call.prompt.input_tokens, exchange.answer.output_tokens)
    return min(max(model.cost(*billed_tokens(exchange)), counted), _MOST_HIDDEN_RATIO * counted)


async def _discard(exchange: Attempt, events: bytes) -> None:
    """Nobody is waiting for an audit's stream."""
