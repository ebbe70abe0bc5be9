"""What every transport does around a request: check its key, shed load, count it and time it."""

import asyncio
import time
from types import TracebackType
from typing import Self

from gateway_plugin.api.status import CANCELLED, OK, explain
from gateway_plugin.config.server import Role
from gateway_plugin.errors import Overloaded
from gateway_plugin.runtime.access import Caller
from gateway_plugin.runtime.runtime import Runtime
from gateway_plugin.runtime.snapshot import Snapshot
from gateway_plugin.telemetry.metrics import Metrics


class Admission:
    """One for each worker. It counts the requests in flight, and opens a scope for each."""

    def __init__(self, runtime: Runtime, metrics: Metrics) -> None:
        self.in_flight = 0
        self._runtime = runtime
        self._metrics = metrics
        metrics.gauge("in_flight", "Requests being served.").set_function(lambda: self.in_flight)

    def scope(self, api: str) -> "RequestScope":
        """`api` is the request's label in the metrics."""
        return RequestScope(self, self._runtime.snapshot, self._metrics, api)


class RequestScope:
    """A context manager around one request.

    Entering never raises, so that a refusal is counted too: call `admit` inside the block.
    A failure is swallowed, and left in `status` and `message` for the transport to send.
    """

    def __init__(
        self, admission: Admission, snapshot: Snapshot, metrics: Metrics, api: str
    ) -> None:
        self.config = snapshot.config
        self.keyring = snapshot.keyring
        self.status = OK
        self.message = ""
        self.retry_after: float | None = None
        self._admission = admission
        self._metrics = metrics
        self._api = api
        self._admitted = False
        self._started = time.monotonic()

    def admit(self, token: str, role: Role) -> Caller:
        """Return the caller, or raise if its key is refused or the gateway is full."""
        caller = self.keyring.admit(token, role)
        if self._admission.in_flight >= self.config.limits.max_in_flight and role is not Role.ADMIN:
            raise Overloaded("the gateway is at its limit of requests in flight")
        self._admission.in_flight += 1
        self._admitted = True
        return caller

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _: type[BaseException] | None, error: BaseException | None, __: TracebackType | None
    ) -> bool:
        if self._admitted:
            self._admission.in_flight -= 1
        if isinstance(error, Exception):
            self.retry_after = error.retry_after if isinstance(error, Overloaded) else None
            self.status, self.message = explain(error)
        elif isinstance(error, asyncio.CancelledError):
            self.status = CANCELLED
        self._metrics.count_request(self._api, self.status.code, time.monotonic() - self._started)
        return isinstance(error, Exception)
