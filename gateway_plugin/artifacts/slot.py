"""Hot-loading: holds the version of one kind that is serving, and follows the store."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from gateway_plugin.artifacts.artifact import Artifact, Kind
from gateway_plugin.artifacts.store import Store, open_verified
from gateway_plugin.errors import AssayError, NotFound

T = TypeVar("T")
log = logging.getLogger(__name__)

_Stamp = tuple[tuple[str, int, int], ...]


@dataclass(frozen=True)
class Loaded(Generic[T]):
    artifact: Artifact
    model: T


@dataclass(frozen=True)
class Refusal:
    """Why a version is not serving. It is tried again once its files change."""

    error: AssayError
    stamp: _Stamp = ()


class Slot(Generic[T]):
    """A request reads `model` once and keeps it, so that it sees one version throughout.

    `load` builds and warms the model. It runs inside `refresh`, which blocks: call that from a
    thread of its own. `wanted` lists the versions to try, in place of the store's candidates.
    """

    def __init__(
        self,
        store: Store,
        kind: Kind,
        load: Callable[[Artifact], T],
        wanted: Callable[[], list[Artifact]] | None = None,
    ) -> None:
        self._wanted = wanted or (lambda: store.candidates(kind))
        self.kind = kind
        self.load = load
        self.loaded: Loaded[T] | None = None
        self.refusals: dict[str, Refusal] = {}
        self.refusal_count = 0
        self._lock = threading.Lock()

    @property
    def model(self) -> T:
        if self.loaded:
            return self.loaded.model
        for refusal in self.refusals.values():
            raise refusal.error.with_traceback(None)
        raise NotFound(f"no {self.kind.name} artifact is published")

    def refresh(self) -> None:
        """Swap in the most wanted version that loads. A bad one changes only `refusals`."""
        with self._lock:
            refusals: dict[str, Refusal] = {}
            try:
                self._advance(refusals)
            except (AssayError, OSError) as error:
                refusals["selection"] = Refusal(AssayError(str(error)))
            for version, refusal in refusals.items():
                known = self.refusals.get(version)
                if known is None or known.stamp != refusal.stamp:
                    self.refusal_count += 1
                    log.error("%s %s is refused: %s", self.kind.name, version, refusal.error)
            self.refusals = refusals

    def _advance(self, refusals: dict[str, Refusal]) -> None:
        wanted = self._wanted()
        if not wanted:
            self.loaded = None
        for artifact in wanted:
            if self.loaded and (
                self.loaded.artifact == artifact or (artifact.starter and refusals)
            ):
                return
            stamp = _stamp(artifact)
            known = self.refusals.get(artifact.version)
            if known and known.stamp == stamp:
                refusals[artifact.version] = known
                continue
            try:
                self.loaded = Loaded(artifact, open_verified(artifact, self.load))
            except AssayError as error:
                refusals[artifact.version] = Refusal(error, stamp)
            else:
                log.info("serving %s", artifact)
                return


def _stamp(artifact: Artifact) -> _Stamp:
    files = ((path, path.lstat()) for path in sorted(artifact.path.rglob("*")))
    return tuple((path.name, stat.st_size, stat.st_ctime_ns) for path, stat in files)
