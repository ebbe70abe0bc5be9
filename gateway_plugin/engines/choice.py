"""Builds the routing and judging engines that a configuration asks for."""

import functools
from typing import TYPE_CHECKING, Any

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.engines.absent import NoJudging
from gateway_plugin.engines.embedded import EmbeddedJudging, EmbeddedRouting
from gateway_plugin.engines.fallback import FallbackJudging, FallbackRouting
from gateway_plugin.engines.judge_process import JudgeProcess
from gateway_plugin.engines.protocol import JudgingEngine, RoutingEngine
from gateway_plugin.routing.router import Router
from gateway_plugin.telemetry.metrics import Metrics
from gateway_plugin.triton.wire import CASCADE_MODEL, ROUTER_MODEL

if TYPE_CHECKING:
    from gateway_plugin.engines.endpoints import Endpoints


class Engines:
    """Built once, at start, on the event loop. The runtime keeps each of `slots` up to date.

    Triton's client is an extra, so it is imported only where it is asked for.
    """

    def __init__(self, config: Config, store: Store, metrics: Metrics) -> None:
        self._triton = triton = config.engines.triton
        self._remote: dict[str, Endpoints] = {}
        self._up = metrics.gauge(
            "triton_up",
            "0 from a failed call until the model is ready there again.",
            "model",
            "endpoint",
        )
        self._fallbacks = metrics.counter(
            "engine_fallbacks", "Calls that the embedded engine took over from Triton.", "engine"
        )
        if config.engines.routing == "triton":
            self._connect(ROUTER_MODEL, triton.routing_timeout_seconds)
        if config.engines.judging == "triton":
            self._connect(CASCADE_MODEL, triton.judging_timeout_seconds)
        self.slots: list[Slot[Any]] = []
        self.judging = self._judging(config, store)

    def routing(self, slot: Slot[Router]) -> RoutingEngine:
        """The engine for the pool that `slot` is loaded with."""
        if ROUTER_MODEL not in self._remote:
            return EmbeddedRouting(slot)
        from gateway_plugin.engines.triton import TritonRouting

        remote = TritonRouting(self._remote[ROUTER_MODEL], slot)
        return FallbackRouting(remote, EmbeddedRouting(slot), self._fallbacks.labels("routing").inc)

    async def close(self) -> None:
        for endpoints in self._remote.values():
            await endpoints.close()

    def _judging(self, config: Config, store: Store) -> JudgingEngine:
        if config.engines.judging == "none":
            return NoJudging()
        processes = config.judging.processes
        if CASCADE_MODEL not in self._remote:
            return self._embedded_judging(store, processes)
        from gateway_plugin.engines.triton import TritonJudging

        remote = TritonJudging(self._remote[CASCADE_MODEL])
        if not self._triton.judging_fallback:
            return remote
        embedded = self._embedded_judging(store, processes)
        return FallbackJudging(remote, embedded, self._fallbacks.labels("judging").inc)

    def _embedded_judging(self, store: Store, processes: int) -> JudgingEngine:
        slot = Slot(store, JUDGE, lambda found: JudgeProcess(found, processes))
        self.slots.append(slot)
        return EmbeddedJudging(slot)

    def _connect(self, model: str, timeout: float) -> None:
        from gateway_plugin.engines.endpoints import Endpoints

        self._remote[model] = Endpoints(self._triton, model, timeout)
        for endpoint in self._remote[model].all:
            series = self._up.labels(model, endpoint.address)
            series.set_function(functools.partial(getattr, endpoint, "up"))
