"""The ledger in one file, for the processes of one machine."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gateway_plugin.errors import Unavailable
from gateway_plugin.fileio.atomic import locked
from gateway_plugin.storage.database import Row, Transaction
from gateway_plugin.storage.migrations import migrate

_TIMEOUT_SECONDS = 15.0
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "journal_size_limit = 8388608",
)


class _Transaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *values: object) -> list[Row]:
        return self._connection.execute(statement, values).fetchall()

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(statement, rows)


class Sqlite:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        try:
            connection = self._connection = self._connection or self._connect()
            with connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield _Transaction(connection)
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise Unavailable(f"the ledger {self._path} cannot be used: {error}") from error

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> sqlite3.Connection:
        # SQLite does not wait its turn to switch a new file to WAL, as two workers may try at once.
        with locked(self._path.parent):
            if not self._path.exists():
                self._path.touch(0o600)
            connection = sqlite3.connect(
                self._path, _TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                for pragma in _PRAGMAS:
                    connection.execute(f"PRAGMA {pragma}")
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    migrate(_Transaction(connection), "INTEGER PRIMARY KEY AUTOINCREMENT")
            except BaseException:
                connection.close()
                raise
        return connection
