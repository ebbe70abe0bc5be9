"""`assay check`."""

import asyncio
from typing import Annotated

import typer

from gateway_plugin.api.http.server import tls_context
from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, ConfigOption
from gateway_plugin.cli.output import print_table
from gateway_plugin.config import load_config
from gateway_plugin.config.models import NodeConfig
from gateway_plugin.errors import AssayError, InvalidInput, Unavailable
from gateway_plugin.network.audits import read_known_answers
from gateway_plugin.nodes.probe import served_models
from gateway_plugin.processes.worker import Worker
from gateway_plugin.routing.router import Router
from gateway_plugin.runtime.access import Keyring
from gateway_plugin.runtime.snapshot import check_exposure
from gateway_plugin.storage.opening import open_database


def check(
    config: ConfigOption = None,
    artifacts: ArtifactsOption = None,
    offline: Annotated[bool, typer.Option("--offline", help="Do not call the nodes.")] = False,
) -> None:
    """Check that a configuration can serve, and that each node has its model.

    Nodes are only asked for their list of models, so nothing is spent.
    """
    if config is None:
        raise InvalidInput("name the file to check, with --config")
    settings = load_config(config)
    check_exposure(settings)
    Keyring(settings.keys, Worker())
    open_database(settings.ledger)
    read_known_answers(settings.network.audits)
    if settings.server.tls:
        tls_context(settings.server.tls)
    offers = settings.offers() or None
    router = Store(artifacts).load(ROUTER, lambda artifact: Router.load(artifact, offers))
    print(f"{config} is valid, with router {router.version}")
    nodes = [(name, node) for name, model in settings.models.items() for node in model.nodes]
    if offline or not nodes:
        return

    async def probe_all() -> list[str]:
        return await asyncio.gather(*(_fault(model, node) for model, node in nodes))

    faults = asyncio.run(probe_all())
    rows = [(name, node.name, bad or "ok") for (name, node), bad in zip(nodes, faults, strict=True)]
    print_table(["model", "node", "state"], rows)
    if failed := sum(map(bool, faults)):
        raise Unavailable(f"{failed} of {len(nodes)} nodes failed the check")


async def _fault(model: str, node: NodeConfig) -> str:
    try:
        served = await served_models(node.url, node.api_key())
    except AssayError as error:
        return str(error)
    if (node.model or model) in served:
        return ""
    return (
        f"has no {node.model or model}; set the node's `model` to one of: {', '.join(served[:8])}"
    )
