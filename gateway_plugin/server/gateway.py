"""The running gateway: its parts put together, with no transport."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from gateway_plugin.artifacts.artifact import Artifact, Kind
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.config.server import Role
from gateway_plugin.config.source import ConfigSource
from gateway_plugin.engines.choice import Engines
from gateway_plugin.errors import Overloaded
from gateway_plugin.learning.recorder import Recorder
from gateway_plugin.network.monitor import Network
from gateway_plugin.nodes.fleet import Fleet
from gateway_plugin.processes.worker import Worker
from gateway_plugin.proxy.accounting import count_exchange, log_exchange
from gateway_plugin.proxy.attempt import Attempt
from gateway_plugin.proxy.plan import Plan
from gateway_plugin.proxy.request import affinity_of
from gateway_plugin.proxy.service import ProxyService, update_health
from gateway_plugin.routing.decision import Decision, RouteQuery
from gateway_plugin.runtime.access import Caller
from gateway_plugin.runtime.reloading import Reloader
from gateway_plugin.runtime.scoring import Scorer
from gateway_plugin.runtime.scoring_queue import ScoringQueue
from gateway_plugin.runtime.snapshot import Mode, Snapshot
from gateway_plugin.telemetry.drift import Drift
from gateway_plugin.telemetry.metrics import Metrics
from gateway_plugin.telemetry.state import StateCollector

_POLL_SECONDS = 0.5

T = TypeVar("T")
log = logging.getLogger(__name__)


class Gateway:
    """Make it on the event loop, then `start` it. Its methods are for that loop alone."""

    def __init__(self, source: ConfigSource, store: Store, worker: Worker) -> None:
        self.store = store
        self.worker = worker
        self.metrics = Metrics()
        self.drift = Drift()
        self.fleet = Fleet(worker)
        self.in_flight = 0
        self.draining = False
        self.reloader = Reloader(source, store, self.metrics)
        config = source.load()
        self.engines = Engines(config, store, self.metrics)
        self.snapshot = Snapshot(config, store, self.engines, worker)
        self.scorer = Scorer(self.engines.judging, lambda: self.config, self.metrics)
        self.live_scoring = ScoringQueue(self.scorer, self.metrics, config.judging.queue)
        self.dispatcher = ProxyService(self.fleet, self.record)
        self.network = Network(
            config, worker, self.fleet, self.dispatcher, self.live_scoring, self.metrics
        )
        self.recorder = Recorder(
            self.network.books, lambda: self.config.learning, self.metrics.registry
        )
        self.live_scoring.listeners.append(self.recorder.note_score)
        self.observers: list[Callable[[Attempt], None]] = [
            self._count,
            log_exchange,
            self.recorder.observe,
            self.network.observe,
        ]
        self._watched: list[Slot[Any]] = list(self.engines.slots)
        self._tasks: list[asyncio.Task[None]] = []
        self.metrics.registry.register(StateCollector(self))

    @property
    def config(self) -> Config:
        return self.snapshot.config

    @property
    def slots(self) -> list[Slot[Any]]:
        return [self.snapshot.router, *self._watched]

    def watch(self, kind: Kind, load: Callable[[Artifact], T]) -> Slot[T]:
        """Hot-load one more kind of artifact. Call it before `start`."""
        slot = Slot(self.store, kind, load)
        self._watched.append(slot)
        return slot

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """For work that lasts until `close`, and not for anything made per request."""
        self._tasks.append(asyncio.create_task(work))

    async def start(self) -> None:
        await asyncio.to_thread(self._refresh)
        await self.network.books.sync()
        self.run_in_background(self._follow_changes())
        self.run_in_background(self.network.books.run())
        self.run_in_background(self.recorder.run())
        for _ in range(self.config.judging.processes):
            self.run_in_background(self.live_scoring.run())

    async def close(self) -> None:
        await self.network.drain()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.recorder.flush()
        await self.network.books.close()
        await self.dispatcher.close()
        await self.engines.close()

    def enter(self, token: str, role: Role) -> Caller:
        """Admit a request, or shed it. One that is admitted must `leave`."""
        caller = self.snapshot.keyring.admit(token, role)
        if self.in_flight >= self.config.limits.max_in_flight and role is not Role.ADMIN:
            raise Overloaded("the gateway is at its limit of requests in flight")
        self.in_flight += 1
        return caller

    def leave(self) -> None:
        self.in_flight -= 1

    async def route(self, query: RouteQuery, caller: Caller, deadline: float | None) -> Decision:
        """A decision for a caller who sends the request on by itself."""
        affinity = affinity_of(caller, query.turns[0])
        decision, mode = await self.snapshot.route(query, affinity, deadline)
        self.drift.observe(decision)
        self.metrics.count_decision(decision, mode, decision.model, decision.baseline)
        return decision

    def record(self, exchange: Attempt) -> None:
        """Note an attempt that has ended. The observers hear of it once the reply is out."""
        exchange.ended = time.monotonic()
        update_health(exchange)
        asyncio.get_running_loop().call_soon(self._observe, exchange)

    def count_plan(self, plan: Plan, model: str) -> None:
        """Count the routing decision, if there was one, of a request that went to `model`."""
        mode, decision = plan.mode, plan.decision
        if decision is None:
            return
        self.drift.observe(decision)
        if mode is Mode.SHADOW:
            self.metrics.count_decision(decision, mode, decision.model, model)
        else:
            self.metrics.count_decision(decision, mode, model, decision.baseline)

    def _observe(self, exchange: Attempt) -> None:
        for observe in self.observers:
            observe(exchange)

    def _count(self, exchange: Attempt) -> None:
        count_exchange(self.metrics, exchange)
        if exchange.settled:
            self.count_plan(exchange.plan, exchange.model)

    def _prepare(self, config: Config) -> Snapshot:
        snapshot = Snapshot(config, self.store, self.engines, self.worker)
        self.network.prepare(config)
        return snapshot

    def _adopt(self, snapshot: Snapshot) -> None:
        self.network.configure(snapshot.config)
        self.snapshot = snapshot

    def _refresh(self) -> None:
        for slot in (*self.slots, self.snapshot.canary):
            slot.refresh()
        self.scorer.refresh()

    async def _follow_changes(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if fresh := await asyncio.to_thread(self.reloader.poll, self.config, self._prepare):
                    self._adopt(fresh)
                await asyncio.to_thread(self._refresh)
            except Exception:
                log.exception("looking for changes failed, and will be tried again")
