"""What the gateway asks of an engine. Deadlines are on the monotonic clock."""

from collections.abc import Sequence
from typing import Protocol

from gateway_plugin.judging.verdict import JudgeOptions, Submission, Verdict
from gateway_plugin.routing.decision import Decision, RouteQuery

# A long batch goes in pieces, so that others get a turn and a caller who leaves stops costing.
ROWS_AT_ONCE = 16


class RoutingEngine(Protocol):
    async def route(self, query: RouteQuery, deadline: float | None) -> Decision: ...


class JudgingEngine(Protocol):
    async def judge(
        self, submissions: Sequence[Submission], options: JudgeOptions, deadline: float | None
    ) -> list[Verdict]:
        """One verdict for each submission, in order, or an error: never an invented score."""
