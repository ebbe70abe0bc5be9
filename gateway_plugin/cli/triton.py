"""`assay triton`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption
from gateway_plugin.triton.repository import export_repository
from gateway_plugin.triton.server import Ports, run_server

app = typer.Typer(help="Serve the router and the judges from NVIDIA Triton.")

Instances = Annotated[
    int, typer.Option(min=1, max=64, help="Processes for each model, or for each on every GPU.")
]
OptionalPort = Annotated[int | None, typer.Option(min=1, max=65535, help="Off unless given.")]


@app.command()
def serve(
    artifacts: ArtifactsOption = None,
    grpc_port: Annotated[int, typer.Option(min=1, max=65535)] = 8001,
    http_port: OptionalPort = None,
    metrics_port: OptionalPort = None,
    instances: Instances = 1,
    flags: Annotated[
        list[str] | None, typer.Argument(metavar="[-- FLAG...]", help="Passed to tritonserver.")
    ] = None,
) -> None:
    """Run a Triton on 127.0.0.1. The first run installs it under $ASSAY_HOME."""
    run_server(Store(artifacts), Ports(grpc_port, http_port, metrics_port), instances, flags or [])


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    artifacts: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where the server will find the artifact store. [default: its $ASSAY_HOME's]",
        ),
    ] = None,
    instances: Instances = 1,
) -> None:
    """Write a model repository, with a Dockerfile for NVIDIA's container."""
    export_repository(folder, artifacts and artifacts.absolute(), instances)
    print(f"assay: wrote {folder}. `docker build` makes an image of it", file=sys.stderr)
