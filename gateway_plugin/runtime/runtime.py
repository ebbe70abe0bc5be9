"""The configuration and the artifacts that are serving now."""

from collections.abc import Callable
from typing import Any, TypeVar

from gateway_plugin.artifacts.artifact import Artifact, Kind
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.engines.choice import Engines
from gateway_plugin.processes.worker import Worker
from gateway_plugin.runtime.snapshot import Snapshot

T = TypeVar("T")


class Runtime:
    """Holds the current `snapshot`, which a `Reloader` replaces, and every hot-loaded artifact.

    `config_error` says why the file on disk is not the one serving, while that is so.
    """

    def __init__(self, config: Config, store: Store, engines: Engines, worker: Worker) -> None:
        self._store = store
        self._engines = engines
        self._worker = worker
        self._watched: list[Slot[Any]] = list(engines.slots)
        self.snapshot = self.build_snapshot(config)
        self.config_error: str | None = None

    def config(self) -> Config:
        return self.snapshot.config

    @property
    def slots(self) -> list[Slot[Any]]:
        return [self.snapshot.router, *self._watched]

    def watch(self, kind: Kind, load: Callable[[Artifact], T]) -> Slot[T]:
        """Hot-load one more kind of artifact, from the next `refresh` on."""
        slot = Slot(self._store, kind, load)
        self._watched.append(slot)
        return slot

    def build_snapshot(self, config: Config) -> Snapshot:
        return Snapshot(config, self._store, self._engines, self._worker)

    def refresh(self) -> None:
        """Load any artifact version that is newly wanted. It blocks."""
        for slot in (*self.slots, self.snapshot.canary):
            slot.refresh()
