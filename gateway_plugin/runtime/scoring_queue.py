"""Scores proxied answers off the request path, through a queue that drops what it cannot hold."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from gateway_plugin.errors import AssayError
from gateway_plugin.judging.verdict import Submission, Verdict
from gateway_plugin.runtime.scoring import Scorer
from gateway_plugin.telemetry.metrics import Metrics

OnVerdicts = Callable[[Sequence[Verdict]], None]

log = logging.getLogger(__name__)


class ScoringQueue:
    def __init__(self, scorer: Scorer, metrics: Metrics, capacity: int) -> None:
        self._scorer = scorer
        self._unscored = metrics.unscored
        self._queue: asyncio.Queue[tuple[Sequence[Submission], OnVerdicts]] = asyncio.Queue(
            capacity
        )

    def add(self, submissions: Sequence[Submission], done: OnVerdicts) -> None:
        """`done` gets a verdict for each submission, on the event loop, so it must not block."""
        try:
            self._queue.put_nowait((submissions, done))
        except asyncio.QueueFull:
            self._unscored.labels("queue_full").inc(len(submissions))

    async def run(self) -> None:
        while True:
            submissions, done = await self._queue.get()
            try:
                done(await self._scorer.score(submissions, live=True))
            except Exception as error:
                self._unscored.labels("engine").inc(len(submissions))
                expected = isinstance(error, AssayError)
                log.warning("an answer went unscored: %s", error, exc_info=not expected)
            finally:
                self._queue.task_done()

    async def drain(self) -> None:
        await self._queue.join()
