"""Writes routed requests, their scores and their feedback to the ledger, off the request path."""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Callable
from functools import partial

from gateway_plugin.config import Config
from gateway_plugin.errors import AssayError, Conflict, NotFound
from gateway_plugin.judging.verdict import Verdict
from gateway_plugin.learning import records
from gateway_plugin.learning.records import Judged, Served
from gateway_plugin.learning.shortfall import Shortfall, Source
from gateway_plugin.proxy.attempt import Attempt
from gateway_plugin.routing.encoder import excerpt
from gateway_plugin.runtime.access import AUDITOR, Caller
from gateway_plugin.storage.threaded import ThreadedDatabase
from gateway_plugin.telemetry.metrics import Metrics

_FLUSH_SECONDS = 0.25
_PRUNE_SECONDS = 60.0
_MOST_PENDING = 4096
_NO_JUDGMENT = frozenset({"unreadable", "out_of_time"})

log = logging.getLogger(__name__)


class Recorder:
    """An observer of the proxy service, which stores what the router is later trained on."""

    def __init__(
        self, database: ThreadedDatabase, config: Callable[[], Config], metrics: Metrics
    ) -> None:
        self._database = database
        self._config = config
        self._served: list[Served] = []
        self._judged: list[Judged] = []
        self._shortfall = Shortfall()
        metrics.registry.register(self._shortfall)
        self._counts = metrics.counter("learning_records", "Evidence from traffic.", "kind")

    def observe(self, attempt: Attempt) -> None:
        """Store a routed request, unless a fallback answered: its propensity is unknown."""
        plan, request = attempt.plan, attempt.request
        if plan.propensity is None or attempt.model != plan.models[0]:
            return
        if attempt.can_be_judged and self._has_room("request"):
            served = Served(
                _identity(attempt),
                time.time(),
                request.caller.name,
                request.id,
                _storable(request.prompt.turns[-1]),
                attempt.model,
                attempt.node_name,
                plan.propensity,
                attempt.expected_quality or 0.0,
                len(attempt.answer.text),
            )
            self._served.append(served)

    def note_score(self, attempt: Attempt, verdict: Verdict) -> None:
        if not _NO_JUDGMENT.isdisjoint(verdict.flags):
            return
        score = verdict.score / 10
        if (expected := attempt.expected_quality) is not None:
            self._shortfall.observe(Source.JUDGES, attempt.model, expected, score)
        from_peer = attempt.request.caller is AUDITOR and self._config().learning.enabled
        if (from_peer or attempt.plan.propensity is not None) and self._has_room("score"):
            self._judged.append(Judged(attempt.node_name, score, _identity(attempt)))

    async def rate(self, caller: Caller, request_id: str, score: float) -> None:
        """Take a key's own score, in 0..10, of an answer that it was given."""
        if not self._config().learning.enabled:
            raise Conflict("feedback on a request needs `learning.enabled` in the configuration")
        action = partial(records.rate, key=caller.name, request_id=request_id, score=score / 10)
        await self.flush()
        rated = await self._database.write(action)
        if rated is None:
            # Another worker may have served it, and not yet written it down.
            await asyncio.sleep(4 * _FLUSH_SECONDS)
            rated = await self._database.write(action)
        if rated is None:
            raise NotFound(f"no routed request of the key {caller.name} is stored under that id")
        if rated.before is None:
            self._counts.labels("feedback").inc()
            self._shortfall.observe(Source.FEEDBACK, rated.model, rated.expected, score / 10)

    async def run(self) -> None:
        """Flush and prune until cancelled. With learning off, old records still expire."""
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
            await self._database.write(partial(records.add, served=served, judged=judged))
        except AssayError as error:
            self._counts.labels("dropped").inc(len(served) + len(judged))
            log.debug("traffic went unrecorded: %s", error)

    async def _prune(self) -> None:
        try:
            await self._database.write(
                partial(records.prune, config=self._config().learning, now=time.time())
            )
        except AssayError as error:
            log.debug("old traffic will be dropped later: %s", error)

    def _has_room(self, kind: str) -> bool:
        room = len(self._served) + len(self._judged) < _MOST_PENDING
        self._counts.labels(kind if room else "dropped").inc()
        return room


def _storable(prompt: str) -> str:
    """The prompt, cut to what the router reads, and with no NUL, which PostgreSQL refuses."""
    return excerpt(prompt).replace("\0", " ")


def _identity(attempt: Attempt) -> str:
    """The record's id, which audited peers share. A client's own id need not be unique."""
    request = attempt.request
    named = f"{request.id} {attempt.model} {_storable(request.prompt.turns[-1])}"
    return hashlib.blake2b(request.affinity + named.encode(), digest_size=16).hexdigest()
