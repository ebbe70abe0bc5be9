"""Several Triton servers: balancing, failing over and reconnecting."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gateway_plugin.config.engines import TritonConfig
from gateway_plugin.errors import AssayError, DeadlineExceeded, Unavailable
from gateway_plugin.triton import wire

try:
    import tritonclient.grpc.aio as triton
except ModuleNotFoundError as error:
    raise AssayError(
        "calling Triton needs tritonclient, from the triton extra. "
        "In a checkout of Assay, run: pip install '.[triton]'"
    ) from error

log = logging.getLogger(__name__)

_PROBE_SECONDS = 0.25
_PROBE_TIMEOUT_SECONDS = 2.0
_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # gRPC's own back-off grows to two minutes, long after a restarted server is ready.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Triton hangs up on pings under five minutes apart. Having them at all makes gRPC drop a
    # connection whose data has gone unacknowledged for the timeout.
    ("grpc.keepalive_time_ms", 360_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.lb_policy_name", "round_robin"),
]


@dataclass
class Endpoint:
    """`probe` runs from a failure until the model is ready there again."""

    address: str
    client: Any
    in_flight: int = 0
    probe: asyncio.Task[None] | None = None

    @property
    def up(self) -> bool:
        return self.probe is None


class Endpoints:
    """Make it on the event loop that will use it. `timeout` bounds each try, in seconds.

    A server is up while `model` is ready there.
    """

    def __init__(self, config: TritonConfig, model: str, timeout: float) -> None:
        self.model = model
        self.all = [Endpoint(address, _connect(address, config)) for address in config.endpoints]
        self._timeout = timeout
        self._turn = 0

    async def infer(
        self,
        model: str,
        rows: Callable[[], Sequence[wire.Row]],
        output: str,
        deadline: float | None,
    ) -> list[bytes]:
        """The cells of `output`, from the first endpoint that answers. Each try calls `rows`."""
        causes = []
        for endpoint in self._in_order():
            left = self._timeout if deadline is None else deadline - time.monotonic()
            if left <= 0:
                raise DeadlineExceeded("the deadline passed before Triton answered")
            try:
                return await self._try(endpoint, model, rows(), output, left)
            except Unavailable as error:
                causes.append(f"{endpoint.address}: {error}")
                if endpoint.up:
                    log.warning("Triton's %s is down at %s", model, causes[-1])
                    endpoint.probe = asyncio.create_task(self._await_recovery(endpoint))
        raise Unavailable(f"Triton is unavailable at {'; '.join(causes)}")

    async def close(self) -> None:
        for endpoint in self.all:
            if endpoint.probe:
                endpoint.probe.cancel()
            await endpoint.client.close()

    def _in_order(self) -> list[Endpoint]:
        """The least busy first, equals by turns, and those that are down as a last resort."""
        self._turn = (self._turn + 1) % len(self.all)
        rotated = self.all[self._turn :] + self.all[: self._turn]
        return sorted(rotated, key=lambda endpoint: (not endpoint.up, endpoint.in_flight))

    async def _try(
        self, endpoint: Endpoint, model: str, rows: Sequence[wire.Row], output: str, left: float
    ) -> list[bytes]:
        endpoint.in_flight += 1
        try:
            result = await endpoint.client.infer(
                model,
                [_input(name, [row[name] for row in rows]) for name in rows[0]],
                outputs=[triton.InferRequestedOutput(name) for name in (output, "error")],
                client_timeout=min(left, self._timeout),
            )
        except triton.InferenceServerException as error:
            # A caller's short deadline is no fault of the server's.
            if error.status() == "StatusCode.DEADLINE_EXCEEDED" and left < self._timeout:
                raise DeadlineExceeded("the deadline passed before Triton answered") from error
            raise wire.read_error(error.message()) from error
        finally:
            endpoint.in_flight -= 1
        wire.raise_first_error(result.as_numpy("error"))
        return list(result.as_numpy(output).ravel())

    async def _await_recovery(self, endpoint: Endpoint) -> None:
        ready = False
        while not ready:
            await asyncio.sleep(_PROBE_SECONDS)
            with suppress(triton.InferenceServerException):
                ready = await endpoint.client.is_model_ready(
                    self.model, client_timeout=_PROBE_TIMEOUT_SECONDS
                )
        log.info("Triton's %s is back at %s", self.model, endpoint.address)
        endpoint.probe = None


def _connect(address: str, config: TritonConfig) -> Any:
    tls = config.tls
    return triton.InferenceServerClient(
        address,
        ssl=tls is not None,
        root_certificates=tls and tls.ca,
        certificate_chain=tls and tls.certificate,
        private_key=tls and tls.key,
        channel_args=_CHANNEL_OPTIONS,
    )


def _input(name: str, cells: list[bytes]) -> Any:
    return triton.InferInput(name, [len(cells), 1], "BYTES").set_data_from_numpy(wire.column(cells))
