"""The configuration file of a running gateway."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gateway_plugin.config import Config, load_config, parse_config

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConfigSource:
    """`flags` are the command line's settings for the `server` section, which win."""

    path: Path | None = None
    flags: Mapping[str, object] = field(default_factory=dict)

    def load(self) -> Config:
        return self._flagged(load_config(self.path))

    def read(self) -> bytes:
        """The file's bytes. Comparing them finds changes that a rename or symlink swap hides."""
        return self.path.read_bytes() if self.path else b""

    def reload(self, data: bytes, running: Config) -> Config:
        """`data` as a configuration, keeping the sections that only a restart can change."""
        changed = self._flagged(parse_config(data, self.path or Path()))
        fixed = {name: getattr(running, name) for name in Config.NEEDS_RESTART}
        for name, section in fixed.items():
            if getattr(changed, name) != section:
                log.warning("the change under `%s` takes effect at the next start", name)
        return changed.model_copy(update=fixed)

    def _flagged(self, config: Config) -> Config:
        return config.model_copy(update={"server": config.server.model_copy(update=self.flags)})
