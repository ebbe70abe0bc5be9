"""Writes work and scores to the ledger in batches, and reads back what all replicas wrote.

No request waits for it. While it is down, work keeps adding up here and the last view stands.
"""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gateway_plugin.config import Config
from gateway_plugin.errors import AssayError
from gateway_plugin.network.ledger import journal, members, rounds
from gateway_plugin.network.ledger.documents import BANS, BOARDS, POLICY, revision
from gateway_plugin.network.ledger.journal import Record
from gateway_plugin.network.ledger.members import Member
from gateway_plugin.network.ledger.retention import prune
from gateway_plugin.network.reputation.scoreboard import Scoreboard
from gateway_plugin.network.rewards.tallies import Work
from gateway_plugin.storage.database import Transaction
from gateway_plugin.storage.threaded import ThreadedDatabase
from gateway_plugin.telemetry.metrics import Metrics

_REST_SECONDS = 0.1
_POLL_SECONDS = 0.3
_PRUNE_SECONDS = 60.0
_MOST_PENDING_SCORES = 4096

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LedgerView:
    """The reputations, bans, members and evaluators in the ledger, at one `revision`."""

    revision: int = 0
    boards: dict[str, Scoreboard] = field(default_factory=dict)
    bans: frozenset[str] = frozenset()
    members: list[Member] = field(default_factory=list)
    members_fingerprint: int | None = None
    trusts: dict[str, float] = field(default_factory=dict)
    rounds_due: bool = False


@dataclass(slots=True)
class Batch:
    """Work and scores that are written in one transaction. `owners` holds each node's key."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    work: dict[tuple[str, str], Work] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)

    def tally(self, model: str, node: str, owner: str) -> Work:
        self.owners[node] = owner
        return self.work.setdefault((model, node), Work(model, node))


def post_batch(transaction: Transaction, batch: Batch, config: Config, now: float) -> None:
    """Write a batch. Scores that evaluators are to vote on open a round, and are written later."""
    network, rng = config.network, random.SystemRandom()
    fresh = rounds.open_rounds(transaction, batch.records, network.consensus, rng, now)
    work = list(batch.work.values())
    journal.post(transaction, work, batch.owners, fresh, network.reputation, now)


class LedgerWriter:
    """Work and scores collect in `pending`. `on_view` gets the ledger's state after each write."""

    def __init__(
        self,
        database: ThreadedDatabase,
        config: Callable[[], Config],
        metrics: Metrics,
        on_view: Callable[[LedgerView], None],
    ) -> None:
        self._config = config
        self.pending = Batch()
        self._database = database
        self._on_view = on_view
        self._lock = asyncio.Lock()
        self._urgent = asyncio.Event()
        self._receipt = f"writer {secrets.token_hex(8)}"
        self._posting: Batch | None = None
        self._view = LedgerView()
        self._pruned_for: Config | None = None
        self._pruned_at = 0.0
        self._failed_at = 0.0
        self._up = True
        self._dropped = metrics.counter(
            "ledger_dropped_scores", "Scores lost while the ledger was down."
        )
        self._rounds = metrics.counter("consensus_rounds", "Rounds that have closed.", "result")
        waiting = metrics.gauge("ledger_pending_scores", "Scores waiting to be written.")
        waiting.set_function(lambda: len(self.pending.records))
        up = metrics.gauge("ledger_up", "0 while the ledger cannot be used.")
        up.set_function(lambda: self._up)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if len(self.pending.records) < _MOST_PENDING_SCORES:
                self.pending.records.append(record)
            else:
                self._dropped.inc()
        self._urgent.set()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_REST_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._urgent.wait()
            self._urgent.clear()
            await self.sync()

    async def sync(self) -> None:
        """Write what is pending, and read what has changed. A failure is logged, not raised."""
        async with self._lock:
            try:
                await self._post()
                await self._read()
            except Exception as error:
                if self._up:
                    expected = isinstance(error, AssayError)
                    log.error("reputation and pay are on hold: %s", error, exc_info=not expected)
                self._up, self._failed_at = False, time.monotonic()
            else:
                if not self._up:
                    log.info("the ledger is back")
                self._up = True

    async def refresh(self) -> None:
        """Read what has changed, without waiting for the next poll."""
        async with self._lock:
            await self._read()

    async def flush(self) -> None:
        """Write a batch whose last try failed, and then what is pending."""
        if self._posting:
            await self.sync()
        await self.sync()

    async def _post(self) -> None:
        config = self._config()
        overdue = time.monotonic() - self._pruned_at > _PRUNE_SECONDS
        upkeep = overdue or self._pruned_for is not config
        if self._posting is None:
            if not (self.pending.work or self.pending.records or self._view.rounds_due or upkeep):
                return
            self._posting, self.pending = self.pending, Batch()
        batch = self._posting

        def post(transaction: Transaction) -> list[Record]:
            now = time.time()
            # A commit may have gone through even though its answer was lost.
            if journal.find_receipt(transaction, self._receipt) == batch.id:
                return []
            journal.save_receipt(transaction, self._receipt, batch.id, now)
            if upkeep:
                POLICY.put(transaction, config.network.rewards)
                prune(transaction, config.ledger, now)
            post_batch(transaction, batch, config, now)
            closed = rounds.close_due(transaction, config.network.consensus, now)
            if closed:
                journal.post(transaction, [], {}, closed, config.network.reputation, now)
            return closed

        for record in await self._database.write(post):
            agreed = record.score.judge == rounds.CONSENSUS
            self._rounds.labels("agreed" if agreed else "no_quorum").inc()
        self._posting = None
        if upkeep:
            self._pruned_for, self._pruned_at = config, time.monotonic()

    async def _read(self) -> None:
        # No heartbeat could be written during an outage, so leases get the time to be renewed.
        lease = self._config().network.lease_seconds
        recovering = self._failed_at and time.monotonic() - self._failed_at < lease
        view = await self._database.read(lambda transaction: _read_view(transaction, self._view))
        if recovering:
            known = {member.name: member for member in (*self._view.members, *view.members)}
            view = replace(view, members=list(known.values()), members_fingerprint=None)
        self._view = view
        self._on_view(view)


def _read_view(transaction: Transaction, last: LedgerView) -> LedgerView:
    now, latest = time.time(), revision(transaction)
    boards, bans = last.boards, last.bans
    if latest != last.revision:
        # A ledger that was restored from a backup has gone back in time.
        seen = last.revision if latest > last.revision else 0
        boards = (boards if seen else {}) | BOARDS.since(transaction, seen)
        bans = frozenset(BANS.get(transaction))
    fingerprint = members.fingerprint(transaction, now)
    unchanged = fingerprint == last.members_fingerprint
    return LedgerView(
        latest,
        boards,
        bans,
        last.members if unchanged else members.present(transaction, now),
        fingerprint,
        rounds.trusts(transaction, now),
        rounds.any_due(transaction, now),
    )
