"""The engines that a configuration asks for."""

from collections.abc import Sequence
from typing import Any

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.engines.embedded import EmbeddedJudging, EmbeddedRouting
from gateway_plugin.engines.judge_process import JudgeProcess
from gateway_plugin.engines.protocol import JudgingEngine, RoutingEngine
from gateway_plugin.routing.router import Router
from gateway_plugin.telemetry.metrics import Metrics


class Engines:
    """Chosen once, at start. The gateway keeps each of `slots` up to date."""

    def __init__(self, config: Config, store: Store, metrics: Metrics) -> None:
        judges = Slot(store, JUDGE, lambda found: JudgeProcess(found, config.judging.processes))
        self.slots: Sequence[Slot[Any]] = [judges]
        self.judging: JudgingEngine = EmbeddedJudging(judges)

    def routing(self, slot: Slot[Router]) -> RoutingEngine:
        """The engine for the pool that `slot` is loaded with."""
        return EmbeddedRouting(slot)

    async def close(self) -> None:
        """Embedded engines hold no connection."""
