"""The router and the judges on Triton. Importing this needs the `triton` extra."""

import asyncio
import functools
import math
import time
from collections.abc import Sequence
from dataclasses import asdict

from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.config.engines import TritonConfig, check_endpoint
from gateway_plugin.engines.endpoints import Endpoints
from gateway_plugin.engines.protocol import ROWS_AT_ONCE
from gateway_plugin.errors import InvalidInput, Unavailable
from gateway_plugin.judging.tiers import NETWORKS
from gateway_plugin.judging.verdict import JudgeOptions, Submission, Verdict
from gateway_plugin.routing.decision import Decision, RouteQuery
from gateway_plugin.routing.router import Router
from gateway_plugin.triton import wire


class TritonRouting:
    """Routes among the pool that `slot` is loaded with."""

    def __init__(self, endpoints: Endpoints, slot: Slot[Router]) -> None:
        self._endpoints = endpoints
        self._slot = slot

    async def route(self, query: RouteQuery, deadline: float | None) -> Decision:
        # The embedded router is at hand, so no request waits on a server that is known to be down.
        if not any(endpoint.up for endpoint in self._endpoints.all):
            raise Unavailable("Triton is down")
        router = self._slot.model
        pool = None if router.offers is router.model.offers else router.offers
        row = wire.query_row(query, pool)
        [cell] = await self._endpoints.infer(wire.ROUTER_MODEL, lambda: [row], "decision", deadline)
        return wire.read_decision(cell)


class TritonJudging:
    def __init__(self, endpoints: Endpoints) -> None:
        self._endpoints = endpoints

    async def judge(
        self, submissions: Sequence[Submission], options: JudgeOptions, deadline: float | None
    ) -> list[Verdict]:
        # A judge that is asked for by name scores by itself, which spares the cascade's calls.
        model = options.tier if options.tier in NETWORKS else wire.CASCADE_MODEL
        verdicts: list[Verdict] = []
        for start in range(0, len(submissions), ROWS_AT_ONCE):
            # The version that began a batch ends it.
            version = verdicts[0].artifact_version if verdicts else None
            piece = submissions[start : start + ROWS_AT_ONCE]
            rows = functools.partial(_rows, piece, options, version, deadline)
            cells = await self._endpoints.infer(model, rows, "verdict", deadline)
            verdicts += map(wire.read_verdict, cells)
        return verdicts


def score_remotely(
    address: str, submissions: Sequence[Submission], options: JudgeOptions
) -> list[Verdict]:
    """Verdicts from the Triton at HOST:PORT, or an error. It blocks, and never falls back."""
    try:
        config = TritonConfig(endpoints=(check_endpoint(address),))
    except ValueError as error:
        raise InvalidInput(f"{address!r}: {error}") from error

    async def score() -> list[Verdict]:
        endpoints = Endpoints(config, wire.CASCADE_MODEL, config.judging_timeout_seconds)
        try:
            return await TritonJudging(endpoints).judge(submissions, options, None)
        finally:
            await endpoints.close()

    return asyncio.run(score())


def _rows(
    submissions: Sequence[Submission],
    options: JudgeOptions,
    version: str | None,
    deadline: float | None,
) -> list[wire.Row]:
    cell = wire.ScoreOptions.model_construct(
        **asdict(options),
        artifact_version=version,
        timeout_ms=None if deadline is None else _coarse_ms(deadline),
    ).dump()
    return [{**wire.submission_row(one), "options": cell} for one in submissions]


def _coarse_ms(deadline: float) -> float:
    """The time left, rounded down to two digits. Triton scores equal options together."""
    left = max(1000 * (deadline - time.monotonic()), 1.0)
    step = 10.0 ** (math.floor(math.log10(left)) - 1)
    return left // step * step
