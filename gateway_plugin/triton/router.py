"""The `router` model."""

import functools
from collections.abc import Callable, Sequence
from typing import ClassVar

from gateway_plugin.artifacts.artifact import ROUTER, Artifact
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.router import Router
from gateway_plugin.triton import wire
from gateway_plugin.triton.backend import Answer, Model

RouterForPool = Callable[[tuple[Offer, ...] | None], Router]

_KEPT_POOLS = 32


class RouterBackend(Model[RouterForPool]):
    """The pool comes with the request, so gateways of different configurations can share it."""

    KIND = ROUTER
    BLANK: ClassVar[Answer] = {"model": b"", "decision": b""}

    def load(self, artifact: Artifact) -> RouterForPool:
        default = Router.load(artifact)
        for_pool = functools.lru_cache(_KEPT_POOLS)(functools.partial(Router, default.model))
        return lambda pool: default if pool is None else for_pool(pool)

    def answer(self, rows: Sequence[wire.Row]) -> list[Answer]:
        options = wire.RouteOptions.read(rows[0], "options")
        router = self.versions.get()(options.pool)
        decisions = (router.route(options.query(wire.text(row, "prompt"))) for row in rows)
        return [{"model": d.model.encode(), "decision": wire.dump_decision(d)} for d in decisions]
