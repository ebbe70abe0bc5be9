"""The network's parts put together, and what becomes of each attempt on a node."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import suppress

from gateway_plugin.config import Config
from gateway_plugin.judging.verdict import Verdict
from gateway_plugin.network.answers import AnswerSet, NodeAnswer, RecordBuilder
from gateway_plugin.network.audits import AUDITOR, Audits, read_known_answers
from gateway_plugin.network.ledger.writer import LedgerWriter
from gateway_plugin.network.membership import Membership
from gateway_plugin.network.metrics import MembershipCollector, NetworkMetrics
from gateway_plugin.network.reputation.steering import sampling_rate, trust_in
from gateway_plugin.nodes.fleet import Fleet
from gateway_plugin.nodes.node import Node
from gateway_plugin.processes.worker import Worker
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.service import ProxyService
from gateway_plugin.runtime.scoring_queue import Job, ScoringQueue, can_be_judged
from gateway_plugin.storage.opening import open_database
from gateway_plugin.telemetry.metrics import Metrics


class Network:
    def __init__(
        self,
        config: Config,
        worker: Worker,
        fleet: Fleet,
        dispatcher: ProxyService,
        live_scoring: ScoringQueue,
        metrics: Metrics,
    ) -> None:
        self._fleet = fleet
        self._live_scoring = live_scoring
        self._metrics = metrics
        self._scores = config.engines.judging != "none"
        # Nodes must not be able to tell which answers will be judged.
        self._lots = random.SystemRandom()
        own_metrics = NetworkMetrics(metrics.registry)
        self.marker = RecordBuilder(self._lots)
        self.roster = Membership(fleet, metrics, config)
        self.books = LedgerWriter(
            open_database(config.ledger), config, own_metrics, self.roster.update
        )
        self.audits = Audits(fleet, dispatcher, self._judge, own_metrics, worker.count)
        self.prepare(config)
        metrics.registry.register(MembershipCollector(self.roster))
        live_scoring.listeners.append(self._count_score)

    def prepare(self, config: Config) -> None:
        """The part of `configure` that blocks, and that may refuse the configuration."""
        self.audits.known_answers = read_known_answers(config.network.audits)

    def configure(self, config: Config) -> None:
        self.books.config = config
        self.roster.configure(config)

    def observe(self, exchange: Attempt) -> None:
        node = exchange.node
        if node:
            self._tally(exchange, node)
            if not self._fleet.find(node.tag):
                # It left while this request was in flight, which has just made its series anew.
                self._metrics.forget_node(node.model, node.name)
        if not self._scores or exchange.call.caller is AUDITOR or not can_be_judged(exchange):
            return
        if node:
            self.audits.quiz(exchange, node)
            if self.audits.fan_out(exchange, node):
                return
        if self._sampled(exchange):
            self._judge([exchange], "")

    def entrant(self, model: str, node: str, owner: str, output: str) -> NodeAnswer:
        return NodeAnswer(node, output, owner, trust_in(self.roster.standing(model, node, owner)))

    async def drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self.books.config.server.drain_seconds):
                await self.audits.finish()
                await self._live_scoring.drain()

    def _tally(self, exchange: Attempt, node: Node) -> None:
        if exchange.outcome is Outcome.CANCELLED:
            return
        work = self.books.pending.tally(node.model, node.name, node.owner)
        if exchange.outcome is not Outcome.OK:
            work.failures += 1
            return
        tokens = exchange.answer.output_tokens
        model = exchange.plan.config.models.get(node.model)
        cost = model.cost(exchange.call.prompt.input_tokens, tokens) if model else 0.0
        work.add_answer(tokens, exchange.answer.reported_output_tokens, cost)

    def _sampled(self, exchange: Attempt) -> bool:
        rate = exchange.plan.config.judging.sample_rate
        if node := exchange.node:
            rate = sampling_rate(self.roster.standing(node.model, node.name, node.owner), rate)
        return rate > 0 and self._lots.random() < rate

    def _judge(self, exchanges: Sequence[Attempt], reference: str) -> None:
        first = exchanges[0]
        candidates = first.plan.decision.candidates if first.plan.decision else ()
        contest = AnswerSet(
            first.call.id,
            first.model,
            "\n\n".join(first.call.prompt.turns),
            [
                self.entrant(
                    one.model, one.node_name, one.node.owner if one.node else "", one.answer.text
                )
                for one in exchanges
            ],
            reference,
            next((one.quality for one in candidates if one.model == first.model), None),
            private=not first.call.caller.fan_out,
        )

        def record(verdicts: Sequence[Verdict]) -> None:
            if first.node:
                self.books.add(self.marker.records(contest, verdicts, self.books.config))

        self._live_scoring.add(Job(exchanges, contest.submissions(), record))

    def _count_score(self, exchange: Attempt, verdict: Verdict) -> None:
        if exchange.node is None or self._fleet.find(exchange.node.tag):
            scores = self._metrics.node_scores.labels(exchange.model, exchange.node_name)
            scores.observe(verdict.score)
