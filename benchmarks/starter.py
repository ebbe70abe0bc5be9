"""The shipped artifacts, whatever the developer's own store holds."""

from pathlib import Path
from tempfile import TemporaryDirectory

from gateway_plugin.artifacts.store import Store


def load_starter(kind, load):
    with TemporaryDirectory() as empty:
        return Store(Path(empty)).load(kind, load)
