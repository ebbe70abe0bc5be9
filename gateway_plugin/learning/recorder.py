"""Writes routed requests, their scores and their feedback to the ledger, off the request path."""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Callable
from functools import partial

from prometheus_client import CollectorRegistry, Counter

from gateway_plugin.config.learning import LearningConfig
from gateway_plugin.errors import AssayError, Conflict, NotFound
from gateway_plugin.judging.verdict import Verdict
from gateway_plugin.learning import records
from gateway_plugin.learning.records import Judged, Served
from gateway_plugin.learning.shortfall import Shortfall, Source
from gateway_plugin.network.audits import AUDITOR
from gateway_plugin.network.ledger.writer import LedgerWriter
from gateway_plugin.proxy.attempt import Attempt
from gateway_plugin.routing.encoder import excerpt
from gateway_plugin.runtime.access import Caller
from gateway_plugin.runtime.scoring_queue import can_be_judged

_FLUSH_SECONDS = 0.25
_PRUNE_SECONDS = 60.0
_MOST_PENDING = 4096
_NO_JUDGMENT = frozenset({"unreadable", "out_of_time"})

log = logging.getLogger(__name__)


class Recorder:
    def __init__(
        self, books: LedgerWriter, config: Callable[[], LearningConfig], registry: CollectorRegistry
    ) -> None:
        self._books = books
        self._config = config
        self._served: list[Served] = []
        self._judged: list[Judged] = []
        self._shortfall = Shortfall()
        registry.register(self._shortfall)
        self._counts = Counter(
            "assay_learning_records", "Evidence from traffic.", ["kind"], registry=registry
        )

    def observe(self, exchange: Attempt) -> None:
        """A fallback's answer is left out, since its chance of being asked is unknown."""
        plan, call = exchange.plan, exchange.call
        if plan.propensity is None or exchange.model != plan.models[0]:
            return
        if can_be_judged(exchange) and self._has_room("request"):
            served = Served(
                _identity(exchange),
                time.time(),
                call.caller.name,
                call.id,
                _storable(call.prompt.turns[-1]),
                exchange.model,
                exchange.node_name,
                plan.propensity,
                _expected(exchange) or 0.0,
                len(exchange.answer.text),
            )
            self._served.append(served)

    def note_score(self, exchange: Attempt, verdict: Verdict) -> None:
        if not _NO_JUDGMENT.isdisjoint(verdict.flags):
            return
        score = verdict.score / 10
        if (expected := _expected(exchange)) is not None:
            self._shortfall.observe(Source.JUDGES, exchange.model, expected, score)
        from_peer = exchange.call.caller is AUDITOR and self._config().enabled
        if (from_peer or exchange.plan.propensity is not None) and self._has_room("score"):
            self._judged.append(Judged(exchange.node_name, score, _identity(exchange)))

    async def rate(self, caller: Caller, request_id: str, score: float) -> None:
        """Take a key's own score, in 0..10, of an answer that it was given."""
        if not self._config().enabled:
            raise Conflict("feedback on a request needs `learning.enabled` in the configuration")
        action = partial(records.rate, key=caller.name, request_id=request_id, score=score / 10)
        await self.flush()
        rated = await self._books.write(action)
        if rated is None:
            # Another worker may have served it, and not yet written it down.
            await asyncio.sleep(4 * _FLUSH_SECONDS)
            rated = await self._books.write(action)
        if rated is None:
            raise NotFound(f"no routed request of the key {caller.name} is stored under that id")
        if rated.before is None:
            self._counts.labels("feedback").inc()
            self._shortfall.observe(Source.FEEDBACK, rated.model, rated.expected, score / 10)

    async def run(self) -> None:
        """It prunes while learning is off too, so that what was stored before still expires."""
        pruned = -math.inf
        while True:
            await asyncio.sleep(_FLUSH_SECONDS)
            await self.flush()
            if time.monotonic() - pruned > _PRUNE_SECONDS:
                pruned = time.monotonic()
                await self._prune()

    async def flush(self) -> None:
        served, judged = self._served, self._judged
        if not (served or judged):
            return
        self._served, self._judged = [], []
        try:
            await self._books.write(partial(records.add, served=served, judged=judged))
        except AssayError as error:
            self._counts.labels("dropped").inc(len(served) + len(judged))
            log.debug("traffic went unrecorded: %s", error)

    async def _prune(self) -> None:
        try:
            await self._books.write(partial(records.prune, config=self._config(), now=time.time()))
        except AssayError as error:
            log.debug("old traffic will be dropped later: %s", error)

    def _has_room(self, kind: str) -> bool:
        room = len(self._served) + len(self._judged) < _MOST_PENDING
        self._counts.labels(kind if room else "dropped").inc()
        return room


def _expected(exchange: Attempt) -> float | None:
    candidates = exchange.plan.decision.candidates if exchange.plan.decision else ()
    return next((one.quality for one in candidates if one.model == exchange.model), None)


def _storable(prompt: str) -> str:
    """No longer than the router reads, and with no NUL, which PostgreSQL refuses."""
    return excerpt(prompt).replace("\0", " ")


def _identity(exchange: Attempt) -> str:
    """The same for the peers that are asked a request again. A client's id need not be unique."""
    call = exchange.call
    named = f"{call.id} {exchange.model} {_storable(call.prompt.turns[-1])}"
    return hashlib.blake2b(call.affinity + named.encode(), digest_size=16).hexdigest()
