"""What the ledger asks of a database."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Row = tuple[Any, ...]


class Transaction(Protocol):
    """Statements are in the SQL that SQLite and PostgreSQL share, with `?` for each value."""

    def run(self, statement: str, *values: object) -> list[Row]: ...

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...


class Database(Protocol):
    """For one thread at a time. It connects and migrates on first use, and again after a failure,
    which it raises as `Unavailable`."""

    def transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """Writers take turns, across all processes, and their work is on disk when the block ends.
        A reader waits for nobody, and sees one moment."""

    def close(self) -> None: ...
