"""Polls the configuration file and the artifact store, and swaps in what has changed."""

import asyncio
import logging
from collections.abc import Callable

from gateway_plugin.artifacts.artifact import ROUTER, Artifact
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.config.source import ConfigSource
from gateway_plugin.errors import AssayError, InvalidInput
from gateway_plugin.runtime.runtime import Runtime
from gateway_plugin.runtime.snapshot import Snapshot
from gateway_plugin.telemetry.metrics import Metrics

_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Reloader:
    """A configuration that cannot serve leaves the old one in place.

    `serving` is the text of the file that `runtime` was built from. A new configuration goes to
    `prepare`, in a thread, which may refuse it by raising, and then to `adopt`, on the event loop.
    """

    def __init__(
        self,
        source: ConfigSource,
        serving: bytes,
        store: Store,
        runtime: Runtime,
        metrics: Metrics,
        prepare: Callable[[Config], None],
        adopt: Callable[[Config], None],
    ) -> None:
        self._source = source
        self._seen = self._serving = serving
        self._store = store
        self._runtime = runtime
        self._reloads = metrics.reloads
        self._prepare = prepare
        self._adopt = adopt
        self._refused: tuple[bytes, list[Artifact]] | None = None

    async def run(self, refresh: Callable[[], None]) -> None:
        """Poll until cancelled. `refresh` reloads the artifacts, in a thread."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self._reload_config()
                await asyncio.to_thread(refresh)
            except Exception:
                log.exception("looking for changes failed, and will be tried again")

    async def _reload_config(self) -> None:
        try:
            snapshot = await asyncio.to_thread(self._changed_snapshot)
        except (AssayError, OSError) as error:
            if str(error) != self._runtime.config_error:
                self._reloads.labels("refused").inc()
                log.error("the old configuration stays: %s", error)
            self._runtime.config_error = str(error)
            return
        if snapshot:
            self._adopt(snapshot.config)
            self._runtime.snapshot = snapshot
            self._reloads.labels("applied").inc()
            log.info("the configuration was reloaded")

    def _changed_snapshot(self) -> Snapshot | None:
        before, data = self._seen, self._source.read()
        self._seen = data
        if data == self._serving:
            self._runtime.config_error = self._refused = None
            return None
        # Half of a file that is being written can be valid, so it must look the same twice.
        if data != before:
            return None
        # A refused file is tried again after a publish: the new router may know its models.
        attempt = (data, self._store.candidates(ROUTER))
        if attempt == self._refused:
            return None
        self._refused = attempt
        if not data.strip():
            raise InvalidInput(f"{self._source.path} is empty")
        snapshot = self._runtime.build_snapshot(self._source.reload(data, self._runtime.config()))
        self._prepare(snapshot.config)
        self._serving, self._runtime.config_error, self._refused = data, None, None
        return snapshot
