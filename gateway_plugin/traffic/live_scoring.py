"""Scores a sample of proxied answers, off the request path."""

import asyncio
import logging
import random

from gateway_plugin.errors import AssayError
from gateway_plugin.judging.verdict import Submission
from gateway_plugin.routing.decision import Feature
from gateway_plugin.scoring import Scorer
from gateway_plugin.telemetry.metrics import Metrics
from gateway_plugin.traffic.exchange import Exchange, Outcome

log = logging.getLogger(__name__)

# Nodes must not be able to tell which answers will be judged.
_unpredictable = random.SystemRandom()


def submission_of(exchange: Exchange) -> Submission | None:
    """None where text alone cannot be judged: the prompt has attachments, or a tool was called."""
    prompt, answer = exchange.call.prompt, exchange.answer
    if prompt.attachments or (answer.called_tools and Feature.TOOLS in prompt.features):
        return None
    return Submission("\n\n".join(prompt.turns), answer.text)


class LiveScoring:
    def __init__(self, scorer: Scorer, metrics: Metrics, capacity: int) -> None:
        self._scorer = scorer
        self._metrics = metrics
        self._queue: asyncio.Queue[tuple[str, str, Submission]] = asyncio.Queue(capacity)

    def observe(self, exchange: Exchange) -> None:
        rate = exchange.plan.config.judging.sample_rate
        if exchange.outcome is not Outcome.OK or _unpredictable.random() >= rate:
            return
        if submission := submission_of(exchange):
            try:
                self._queue.put_nowait((exchange.model, exchange.node_name, submission))
            except asyncio.QueueFull:
                self._metrics.unscored.labels("queue_full").inc()

    async def run(self) -> None:
        while True:
            model, node, submission = await self._queue.get()
            try:
                [verdict] = await self._scorer.score([submission], live=True)
                self._metrics.node_scores.labels(model, node).observe(verdict.score)
            except AssayError as error:
                self._metrics.unscored.labels("engine").inc()
                log.warning("an answer went unscored: %s", error)
            finally:
                self._queue.task_done()

    async def drain(self) -> None:
        await self._queue.join()
