"""Scores proxied answers off the request path, through a queue that sheds what it cannot hold."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gateway_plugin.errors import AssayError
from gateway_plugin.judging.verdict import Submission, Verdict
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.routing.decision import Feature
from gateway_plugin.runtime.scoring import Scorer
from gateway_plugin.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


def can_be_judged(exchange: Attempt) -> bool:
    """Not where text alone is not the whole of it: with attachments, or a call to a tool."""
    prompt = exchange.call.prompt
    used_tools = exchange.answer.called_tools and Feature.TOOLS in prompt.features
    return exchange.outcome is Outcome.OK and not (prompt.attachments or used_tools)


@dataclass(frozen=True, slots=True)
class Job:
    """Answers to one prompt, with a submission for each. `done` gets their verdicts."""

    exchanges: Sequence[Attempt]
    submissions: Sequence[Submission]
    done: Callable[[Sequence[Verdict]], None]


class ScoringQueue:
    """`listeners` hear of each scored answer, on the event loop, so they must not block."""

    def __init__(self, scorer: Scorer, metrics: Metrics, capacity: int) -> None:
        self._scorer = scorer
        self.listeners: list[Callable[[Attempt, Verdict], None]] = []
        self._metrics = metrics
        self._queue: asyncio.Queue[Job] = asyncio.Queue(capacity)

    def add(self, job: Job) -> None:
        try:
            self._queue.put_nowait(job)
        except asyncio.QueueFull:
            self._metrics.unscored.labels("queue_full").inc(len(job.exchanges))

    async def run(self) -> None:
        while True:
            job = await self._queue.get()
            try:
                await self._score(job)
            except Exception as error:
                self._metrics.unscored.labels("engine").inc(len(job.exchanges))
                expected = isinstance(error, AssayError)
                log.warning("an answer went unscored: %s", error, exc_info=not expected)
            finally:
                self._queue.task_done()

    async def drain(self) -> None:
        await self._queue.join()

    async def _score(self, job: Job) -> None:
        verdicts = await self._scorer.score(job.submissions, live=True)
        job.done(verdicts)
        for exchange, verdict in zip(job.exchanges, verdicts, strict=True):
            for listen in self.listeners:
                listen(exchange, verdict)
