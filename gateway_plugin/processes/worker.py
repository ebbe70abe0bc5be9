"""A worker process of the gateway, and the memory that it shares with the others."""

import hashlib
import mmap
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Worker:
    """This process's place among `count` workers, and the folder that they share."""

    index: int = 0
    count: int = 1
    folder: Path | None = None

    def shared_floats(self, name: str, length: int) -> "memoryview[float]":
        """`length` floats that all workers see, zero at first. Writes take no lock, so give each
        one writer, or use it where a lost update does no harm."""
        if self.folder is None:
            return memoryview(bytearray(8 * length)).cast("d")
        with self._path(self.folder, name).open("a+b") as file:
            file.truncate(8 * length)
            return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")

    def discard(self, name: str) -> None:
        if self.folder is not None:
            self._path(self.folder, name).unlink(missing_ok=True)

    @staticmethod
    def _path(folder: Path, name: str) -> Path:
        return folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.floats"
