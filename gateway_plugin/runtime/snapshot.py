"""One configuration, made ready to serve. A request keeps the one that it began with."""

from enum import StrEnum
from functools import partial

from gateway_plugin.artifacts.artifact import ROUTER, Artifact
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.config.server import is_loopback
from gateway_plugin.engines.choice import Engines
from gateway_plugin.engines.embedded import EmbeddedRouting
from gateway_plugin.errors import Conflict, InvalidInput
from gateway_plugin.processes.worker import Worker
from gateway_plugin.routing.decision import Decision, RouteQuery
from gateway_plugin.routing.router import Router
from gateway_plugin.runtime.access import Keyring


class Mode(StrEnum):
    """How a request came by its model."""

    NAMED = "named"
    ROUTED = "routed"
    CANARY = "canary"
    SHADOW = "shadow"


def check_exposure(config: Config) -> None:
    server = config.server
    guarded = config.keys or (server.tls and server.tls.client_ca)
    if not (is_loopback(server.host) or guarded or server.allow_unauthenticated):
        raise InvalidInput(
            f"anyone who can reach {server.host} could spend on your nodes: "
            "add `keys` to the configuration, or pass --allow-unauthenticated"
        )


class Snapshot:
    """A configuration with its keys and its router.

    Building one blocks, and raises whatever would keep the configuration from serving.
    """

    def __init__(self, config: Config, store: Store, engines: Engines, worker: Worker) -> None:
        check_exposure(config)
        for model in config.models.values():
            for node in model.nodes:
                node.api_key()
        self.config = config
        self.keyring = Keyring(config.keys, worker)
        self._offers = config.offers()
        # The slots do not refer back to the snapshot, so a replaced one is freed at once.
        load = partial(Router.load, offers=self._offers or None)
        self.router = Slot(store, ROUTER, load)
        self.canary = Slot(store, ROUTER, load, partial(_canary_versions, config, store))
        self.router.refresh()
        self.router.model  # noqa: B018 - raises the reason why none is loaded
        self._engine = engines.routing(self.router)
        self._canary_engine = EmbeddedRouting(self.canary)

    async def route(
        self, query: RouteQuery, affinity: bytes, deadline: float | None = None
    ) -> tuple[Decision, Mode]:
        """Choose a model. `affinity` decides whether the canary does, so a conversation stays."""
        if self.config.models and not self._offers:
            raise Conflict("no model is routable: ask for one by name")
        if self.canary.loaded and (
            int.from_bytes(affinity[:4]) < self.config.routing.canary_share * 2**32
        ):
            return await self._canary_engine.route(query, deadline), Mode.CANARY
        return await self._engine.route(query, deadline), Mode.ROUTED


def _canary_versions(config: Config, store: Store) -> list[Artifact]:
    """The routers that are newer than the pinned one, and not withheld."""
    if not config.routing.canary_share:
        return []
    versions, selection = store.versions(ROUTER), store.selection(ROUTER)
    if selection.pinned is None:
        return []
    newer = versions[: versions.index(store.find(ROUTER, selection.pinned))]
    return [found for found in newer if found.version not in selection.withheld]
