"""What every transport does around a request."""

import asyncio
import time
from types import TracebackType

from gateway_plugin.api.status import CANCELLED, OK, explain
from gateway_plugin.config.server import Role
from gateway_plugin.errors import Overloaded
from gateway_plugin.runtime.access import Caller
from gateway_plugin.server.gateway import Gateway


class RequestScope:
    """A request's stay, on any transport: admitted, counted and timed.

    Entering never raises, so that a refusal is counted too: call `admit` inside the block.
    A failure is swallowed, and left in `status` and `message` for the transport to send.
    """

    __slots__ = ("_admitted", "_api", "_gateway", "_started", "message", "retry_after", "status")

    def __init__(self, gateway: Gateway, api: str) -> None:
        self._gateway = gateway
        self._api = api
        self._admitted = False
        self._started = time.monotonic()
        self.status = OK
        self.message = ""
        self.retry_after: float | None = None

    def admit(self, token: str, role: Role) -> Caller:
        caller = self._gateway.enter(token, role)
        self._admitted = True
        return caller

    def __enter__(self) -> "RequestScope":
        return self

    def __exit__(
        self, _: type[BaseException] | None, error: BaseException | None, __: TracebackType | None
    ) -> bool:
        if self._admitted:
            self._gateway.leave()
        if isinstance(error, Exception):
            self.retry_after = error.retry_after if isinstance(error, Overloaded) else None
            self.status, self.message = explain(error)
        elif isinstance(error, asyncio.CancelledError):
            self.status = CANCELLED
        seconds = time.monotonic() - self._started
        self._gateway.metrics.count_request(self._api, self.status.code, seconds)
        return isinstance(error, Exception)
