"""`assay serve`."""

from typing import Annotated

import typer

from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, ConfigOption
from gateway_plugin.config.source import ConfigSource
from gateway_plugin.processes.worker import Worker
from gateway_plugin.server.supervisor import supervise
from gateway_plugin.server.worker import run_worker

Port = Annotated[int | None, typer.Option(min=0, max=65535, help="0 takes any free port.")]


def serve(
    config: ConfigOption = None,
    artifacts: ArtifactsOption = None,
    http_port: Port = None,
    grpc_port: Port = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, max=64, help="Processes.")] = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option("--allow-unauthenticated", help="Listen beyond loopback with no keys."),
    ] = False,
) -> None:
    """Run the gateway: by default on 127.0.0.1, with HTTP on 8080 and gRPC on 50051."""
    flags = {
        "http_port": http_port,
        "grpc_port": grpc_port,
        "host": host or None,
        "workers": workers,
        "allow_unauthenticated": allow_unauthenticated or None,
    }
    source = ConfigSource(config, {name: flag for name, flag in flags.items() if flag is not None})
    server = source.load().server
    if server.workers > 1:
        supervise(source, Store(artifacts), server)
    else:
        run_worker(source, Store(artifacts), Worker())
