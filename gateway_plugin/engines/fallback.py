"""Engines that try a second engine when the first fails."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gateway_plugin.engines.protocol import JudgingEngine, RoutingEngine
from gateway_plugin.errors import AssayError, Unavailable
from gateway_plugin.judging.verdict import JudgeOptions, Submission, Verdict
from gateway_plugin.routing.decision import Decision, RouteQuery


@dataclass(frozen=True)
class FallbackRouting:
    """Any error goes to `second`, since `first` may hold a version that lacks a pool's model."""

    first: RoutingEngine
    second: RoutingEngine
    count: Callable[[], None]

    async def route(self, query: RouteQuery, deadline: float | None) -> Decision:
        halfway = None if deadline is None else (time.monotonic() + deadline) / 2
        try:
            return await self.first.route(query, halfway)
        except AssayError:
            decision = await self.second.route(query, deadline)
        self.count()
        return decision


@dataclass(frozen=True)
class FallbackJudging:
    first: JudgingEngine
    second: JudgingEngine
    count: Callable[[], None]

    async def judge(
        self, submissions: Sequence[Submission], options: JudgeOptions, deadline: float | None
    ) -> list[Verdict]:
        try:
            return await self.first.judge(submissions, options, deadline)
        except Unavailable:
            self.count()
            return await self.second.judge(submissions, options, deadline)
