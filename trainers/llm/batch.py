"""Runs many LLM calls at once, from a command that may be interrupted."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from trainers.llm.errors import CallFailed
from trainers.reports.progress import progress

T = TypeVar("T")
R = TypeVar("R")

# Enough to keep every endpoint's slots full while some calls back off; it also bounds the media
# that is in memory.
_OPEN_CALLS = 256


def run(main: Coroutine[Any, Any, R]) -> R:
    """`asyncio.run`, with SIGTERM taken as Ctrl-C, so that clients keep the replies in flight."""
    # A job that a shell starts in the background ignores SIGINT, and would so ignore SIGTERM too.
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    terminate = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        return asyncio.run(main)
    finally:
        signal.signal(signal.SIGTERM, terminate)
        signal.signal(signal.SIGINT, interrupt)


async def map_calls(
    label: str, call: Callable[[T], Awaitable[R]], inputs: Sequence[T]
) -> list[R | CallFailed]:
    """Each input's result or failure, in order, with progress. Any other error stops them all."""
    results: dict[int, R | CallFailed] = {}
    waiting = iter(enumerate(inputs))

    async def work(advance: Callable[[int], None]) -> None:
        for index, one in waiting:
            try:
                results[index] = await call(one)
            except CallFailed as failure:
                results[index] = failure
            advance(1)

    with progress(label, len(inputs)) as advance:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(_OPEN_CALLS, len(inputs))):
                    workers.create_task(work(advance))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return [results[index] for index in range(len(inputs))]
