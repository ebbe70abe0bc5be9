"""The ledger as a running gateway uses it: written in batches, and read, on a thread of its own.

No request waits for it. While it is down, work keeps adding up here and the last view stands.
"""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from gateway_plugin.config import Config
from gateway_plugin.errors import AssayError
from gateway_plugin.network.ledger import journal, members, rounds
from gateway_plugin.network.ledger.documents import BANS, BOARDS, POLICY, revision
from gateway_plugin.network.ledger.journal import Record
from gateway_plugin.network.ledger.members import Member
from gateway_plugin.network.ledger.retention import prune
from gateway_plugin.network.metrics import NetworkMetrics
from gateway_plugin.network.reputation.scoreboard import Scoreboard
from gateway_plugin.network.rewards.tallies import Work
from gateway_plugin.storage.database import Database, Transaction

_REST_SECONDS = 0.1
_POLL_SECONDS = 0.3
_PRUNE_SECONDS = 60.0
_MOST_PENDING_SCORES = 4096

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LedgerView:
    """What all replicas have made of the network, as of one `revision` of the ledger."""

    revision: int = 0
    boards: dict[str, Scoreboard] = field(default_factory=dict)
    bans: frozenset[str] = frozenset()
    members: list[Member] = field(default_factory=list)
    members_fingerprint: int | None = None
    trusts: dict[str, float] = field(default_factory=dict)
    rounds_due: bool = False


@dataclass(slots=True)
class Batch:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    work: dict[tuple[str, str], Work] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)

    def tally(self, model: str, node: str, owner: str) -> Work:
        self.owners[node] = owner
        return self.work.setdefault((model, node), Work(model, node))


def enter(transaction: Transaction, batch: Batch, config: Config, now: float) -> None:
    """Post a batch, less the records that go before evaluators first."""
    network, lots = config.network, random.SystemRandom()
    fresh = rounds.open_rounds(transaction, batch.records, network.consensus, lots, now)
    work = list(batch.work.values())
    journal.post(transaction, work, batch.owners, fresh, network.reputation, now)


class LedgerWriter:
    def __init__(
        self,
        database: Database,
        config: Config,
        metrics: NetworkMetrics,
        on_view: Callable[[LedgerView], None],
    ) -> None:
        self.config = config
        self.pending = Batch()
        self._database = database
        self._metrics = metrics
        self._on_view = on_view
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._turn = asyncio.Lock()
        self._urgent = asyncio.Event()
        self._receipt = f"writer {secrets.token_hex(8)}"
        self._posting: Batch | None = None
        self._view = LedgerView()
        self._kept_for: Config | None = None
        self._kept_at = 0.0
        self._failed_at = 0.0
        self._up = True
        metrics.pending.set_function(lambda: len(self.pending.records))
        metrics.ledger_up.set_function(lambda: self._up)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if len(self.pending.records) < _MOST_PENDING_SCORES:
                self.pending.records.append(record)
            else:
                self._metrics.dropped.inc()
        self._urgent.set()

    async def read(self, action: Callable[[Transaction], T]) -> T:
        return await self._transact(action, write=False)

    async def write(self, action: Callable[[Transaction], T]) -> T:
        """It is on disk when this returns."""
        return await self._transact(action, write=True)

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
        async with self._turn:
            try:
                await self._post()
                await self._look()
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
        async with self._turn:
            await self._look()

    async def close(self) -> None:
        if self._posting:
            await self.sync()
        await self.sync()
        await asyncio.wrap_future(self._thread.submit(self._database.close))
        self._thread.shutdown()

    async def _transact(self, action: Callable[[Transaction], T], *, write: bool) -> T:
        def run() -> T:
            with self._database.transaction(write=write) as transaction:
                return action(transaction)

        return await asyncio.wrap_future(self._thread.submit(run))

    async def _post(self) -> None:
        config = self.config
        upkeep = self._kept_for is not config or time.monotonic() - self._kept_at > _PRUNE_SECONDS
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
            journal.leave_receipt(transaction, self._receipt, batch.id, now)
            if upkeep:
                POLICY.put(transaction, config.network.rewards)
                prune(transaction, config.ledger, now)
            enter(transaction, batch, config, now)
            closed = rounds.close_due(transaction, config.network.consensus, now)
            if closed:
                journal.post(transaction, [], {}, closed, config.network.reputation, now)
            return closed

        for record in await self.write(post):
            agreed = record.score.judge == rounds.CONSENSUS
            self._metrics.rounds.labels("agreed" if agreed else "no_quorum").inc()
        self._posting = None
        if upkeep:
            self._kept_for, self._kept_at = config, time.monotonic()

    async def _look(self) -> None:
        # No heartbeat could be written during an outage, so leases get the time to be renewed.
        lease = self.config.network.lease_seconds
        recovering = self._failed_at and time.monotonic() - self._failed_at < lease
        view = await self.read(lambda transaction: _read_view(transaction, self._view))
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
