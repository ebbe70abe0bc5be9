"""`assay artifacts`. It edits the store, which running gateways follow."""

from typing import Annotated

import typer

from gateway_plugin.artifacts.artifact import KINDS, kind_named
from gateway_plugin.artifacts.listing import Listed, list_versions
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, JsonOption
from gateway_plugin.cli.output import print_json, print_table

app = typer.Typer(help="List, pin and roll back artifact versions.")

KindArgument = Annotated[str, typer.Argument(help=f"One of {', '.join(KINDS)}.")]


@app.command("list")
def list_all(artifacts: ArtifactsOption = None, as_json: JsonOption = False) -> None:
    """Show every version, newest first."""
    store = Store(artifacts)
    versions = [listed for kind in KINDS.values() for listed in list_versions(store, kind)]
    if as_json:
        print_json({"versions": versions})
        return
    rows = [(one.kind, one.version, one.created or "", _state(one)) for one in versions]
    print_table(["kind", "version", "created", "state"], rows)


@app.command()
def pin(kind: KindArgument, version: str, artifacts: ArtifactsOption = None) -> None:
    """Serve one version, whatever is published later."""
    Store(artifacts).pin(kind_named(kind), version)


@app.command()
def unpin(kind: KindArgument, artifacts: ArtifactsOption = None) -> None:
    """Follow the newest version again."""
    Store(artifacts).pin(kind_named(kind), None)


@app.command()
def rollback(kind: KindArgument, artifacts: ArtifactsOption = None) -> None:
    """Withhold the serving version, and print the earlier one that takes over."""
    print(Store(artifacts).roll_back(kind_named(kind), None, lambda _: None).version)


@app.command()
def release(kind: KindArgument, version: str, artifacts: ArtifactsOption = None) -> None:
    """Let a withheld version serve again."""
    Store(artifacts).release(kind_named(kind), version)


def _state(listed: Listed) -> str:
    marks = ["pinned" * listed.pinned, "withheld" * listed.withheld, listed.error]
    return ", ".join(filter(None, marks))
