"""The versions that one model instance holds."""

import functools
from collections.abc import Callable
from typing import Generic, TypeVar

from gateway_plugin.artifacts.artifact import Artifact, Kind
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store, open_verified
from gateway_plugin.errors import AssayError, Unavailable

T = TypeVar("T")

# The one that serves, and the one that requests begun before a publish still ask for.
_KEPT = 2


class Versions(Generic[T]):
    """`slot` follows the store as a gateway's does. Any other version is loaded when it is named.

    Instances notice a publish at different moments, so whoever needs one version from several of
    them names it.
    """

    def __init__(self, store: Store, kind: Kind, load: Callable[[Artifact], T]) -> None:
        self._store = store
        self._open = functools.lru_cache(_KEPT)(functools.partial(open_verified, load=load))
        self.slot = Slot(store, kind, self._open)

    def get(self, version: str | None = None) -> T:
        if version is None:
            try:
                return self.slot.model
            except AssayError as error:
                raise Unavailable(f"no {self.slot.kind.name} is loaded: {error}") from error
        if (loaded := self.slot.loaded) and loaded.artifact.version == version:
            return loaded.model
        return self._open(self._store.find(self.slot.kind, version))
