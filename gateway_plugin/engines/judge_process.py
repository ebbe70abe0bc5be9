"""One version of the cascade, in processes of its own.

Judging is heavy on the interpreter lock. Out here, and at a low priority, it cannot slow routing.
"""

import asyncio
import functools
import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TYPE_CHECKING

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.errors import Unavailable
from gateway_plugin.judging.verdict import JudgeOptions, Submission, Verdict
from gateway_plugin.processes.lifetime import exit_with_parent

if TYPE_CHECKING:
    from gateway_plugin.judging.cascade import Cascade

_NICENESS = 5


class JudgeProcess:
    """A pool of processes that run one judge. They end when this object is garbage-collected."""

    def __init__(self, artifact: Artifact, count: int) -> None:
        self._artifact = artifact
        self._count = count
        self._pool = self._start()
        for warming in [self._pool.submit(_warm, artifact) for _ in range(count)]:
            warming.result()

    async def judge(
        self, submissions: Sequence[Submission], options: JudgeOptions, deadline: float | None
    ) -> list[Verdict]:
        pool = self._pool
        try:
            job = pool.submit(_judge, self._artifact, submissions, options, deadline)
            return await asyncio.wrap_future(job)
        except BrokenProcessPool as error:
            if pool is self._pool:
                self._pool = self._start()
            raise Unavailable("the judges' process died, and is being replaced") from error

    def _start(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), _initialize)


def _initialize() -> None:
    # Ctrl-C reaches the whole process group, and the gateway needs its judges while it drains.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(signal.SIGKILL)


@functools.cache
def _cascade(artifact: Artifact) -> "Cascade":
    from gateway_plugin.judging.cascade import Cascade

    cascade = Cascade.load(artifact)
    os.nice(_NICENESS)
    return cascade


def _warm(artifact: Artifact) -> None:
    _cascade(artifact)


def _judge(
    artifact: Artifact,
    submissions: Sequence[Submission],
    options: JudgeOptions,
    deadline: float | None,
) -> list[Verdict]:
    return _cascade(artifact).judge(submissions, options, deadline)
