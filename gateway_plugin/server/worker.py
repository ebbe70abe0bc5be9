"""One worker's life: load, listen, and drain when told to stop."""

import asyncio
import logging
import resource
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

import uvloop

from gateway_plugin.api.grpc_server import GrpcServer
from gateway_plugin.api.http.server import HttpServer
from gateway_plugin.api.methods import all_methods
from gateway_plugin.api.tracing import open_tracing
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.source import ConfigSource
from gateway_plugin.processes.worker import Worker
from gateway_plugin.server.gateway import Gateway
from gateway_plugin.telemetry.logs import json_logs
from gateway_plugin.telemetry.scrape import sharing_metrics

log = logging.getLogger(__name__)


def run_worker(
    source: ConfigSource, store: Store, worker: Worker, on_ready: Callable[[], None] | None = None
) -> None:
    # Each open stream takes two descriptors, and the usual soft limit is 1024.
    with suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with json_logs(source.load().server.log_level):
        uvloop.run(_serve(source, store, worker, on_ready))


async def _serve(
    source: ConfigSource, store: Store, worker: Worker, on_ready: Callable[[], None] | None
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    gateway = Gateway(source, store, worker)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(gateway.close)
        methods = all_methods(gateway)
        tracing = stack.enter_context(open_tracing(gateway))
        http, grpc = HttpServer(gateway, methods, tracing), GrpcServer(gateway, methods, tracing)
        await gateway.start()
        await stack.enter_async_context(sharing_metrics(gateway.metrics.registry, worker))
        stack.push_async_callback(_stop_both, http, grpc)
        grpc_port = await grpc.start()
        http_port = await http.start()

        config = gateway.config.server
        fields = {
            "http": f"{'https' if config.tls else 'http'}://{config.address(http_port)}",
            "grpc": config.address(grpc_port),
        }
        log.info("ready", extra={"fields": fields})
        if on_ready:
            on_ready()
        await stop.wait()
        gateway.draining = True
        log.info("draining", extra={"fields": {"in_flight": gateway.in_flight}})


async def _stop_both(http: HttpServer, grpc: GrpcServer) -> None:
    await asyncio.gather(http.stop(), grpc.stop())
