"""A spending cap that holds however many calls are in flight."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gateway_plugin.errors import InvalidInput
from trainers.llm.errors import OverBudget


class Budget:
    """A spending cap that the clients of one run share. Replies from the cache cost nothing."""

    def __init__(self, cap: float | None = None) -> None:
        if cap is not None and not cap >= 0:
            raise InvalidInput(f"the spending cap is 0 or more; got {cap}")
        self.cap = math.inf if cap is None else cap
        self.spent = 0.0
        self._reserved: list[float] = []
        self._released = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, most: float) -> AsyncIterator[None]:
        """Set aside the most that a call can cost. Add its real cost to `spent` inside."""
        while most and self.spent + sum(self._reserved) + most > self.cap:
            if not self._reserved:
                raise OverBudget(
                    f"stopped at the spending cap of {self.cap:g}, having spent {self.spent:.4g}; "
                    "the replies so far are kept, so run again to go on"
                )
            self._released.clear()
            await self._released.wait()
        self._reserved.append(most)
        try:
            yield
        finally:
            self._reserved.remove(most)
            self._released.set()
