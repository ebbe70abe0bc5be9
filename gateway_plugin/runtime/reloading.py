"""Notices a changed configuration file. One that cannot serve leaves the old one in place."""

import logging
from collections.abc import Callable

from gateway_plugin.artifacts.artifact import ROUTER, Artifact
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.config.source import ConfigSource
from gateway_plugin.errors import AssayError, InvalidInput
from gateway_plugin.runtime.snapshot import Snapshot
from gateway_plugin.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


class Reloader:
    """`error` says why the file on disk is not the one serving, while that is so."""

    def __init__(self, source: ConfigSource, store: Store, metrics: Metrics) -> None:
        self.error: str | None = None
        self._source = source
        self._store = store
        self._metrics = metrics
        self._seen = self._serving = source.read()
        self._refused: tuple[bytes, list[Artifact]] | None = None

    def poll(self, running: Config, prepare: Callable[[Config], Snapshot]) -> Snapshot | None:
        """The snapshot to swap in, if there is one. It blocks."""
        try:
            snapshot = self._poll(running, prepare)
        except (AssayError, OSError) as error:
            if str(error) != self.error:
                self._metrics.reloads.labels("refused").inc()
                log.error("the old configuration stays: %s", error)
            self.error = str(error)
            return None
        if snapshot:
            self._metrics.reloads.labels("applied").inc()
            log.info("the configuration was reloaded")
        return snapshot

    def _poll(self, running: Config, prepare: Callable[[Config], Snapshot]) -> Snapshot | None:
        before, data = self._seen, self._source.read()
        self._seen = data
        if data == self._serving:
            self.error = self._refused = None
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
        snapshot = prepare(self._source.reload(data, running))
        self._serving, self.error, self._refused = data, None, None
        return snapshot
