"""Runs transactions on a thread of their own, so that the event loop never waits for a disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from gateway_plugin.storage.database import Database, Transaction

T = TypeVar("T")


class ThreadedDatabase:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "database")

    async def read(self, action: Callable[[Transaction], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._run, action, False))

    async def write(self, action: Callable[[Transaction], T]) -> T:
        """What `action` wrote is on disk when this returns."""
        return await asyncio.wrap_future(self._thread.submit(self._run, action, True))

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._database.close))
        self._thread.shutdown()

    def _run(self, action: Callable[[Transaction], T], write: bool) -> T:
        with self._database.transaction(write=write) as transaction:
            return action(transaction)
