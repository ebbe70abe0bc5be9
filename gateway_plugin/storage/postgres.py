"""The ledger in PostgreSQL, for several replicas."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gateway_plugin.errors import InvalidInput, Unavailable
from gateway_plugin.storage.database import Row, Transaction
from gateway_plugin.storage.migrations import migrate

_WRITERS_LOCK = int.from_bytes(b"assay")
_CONNECTION_DEFAULTS = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10}
# A replica that freezes while it holds the writers' lock is cut off, and the others go on.
_TIMEOUTS = (
    "SET LOCAL statement_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '15s'"
)
_WRITE = f"{_TIMEOUTS}; SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
_READ = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_TIMEOUTS}"


class _Transaction:
    def __init__(self, cursor: psycopg.Cursor[Row]) -> None:
        self._cursor = cursor

    def run(self, statement: str, *values: object) -> list[Row]:
        self._cursor.execute(statement.replace("?", "%s"), values)
        return self._cursor.fetchall() if self._cursor.description else []

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._cursor.executemany(statement.replace("?", "%s"), rows)


class Postgres:
    def __init__(self, url: str) -> None:
        try:
            self._address = make_conninfo("", **(_CONNECTION_DEFAULTS | conninfo_to_dict(url)))
        except psycopg.Error:
            # The library's message would quote the URL, and its password.
            raise InvalidInput("the ledger's URL is not like postgresql://user@host/name") from None
        self._connection: psycopg.Connection[Row] | None = None

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        try:
            connection = self._connection = self._connection or self._connect()
            with _begin(connection, _WRITE if write else _READ) as transaction:
                yield transaction
        except psycopg.Error as error:
            self.close()
            cause = str(error).partition("\n")[0]
            raise Unavailable(f"the ledger's database cannot be used: {cause}") from error

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> psycopg.Connection[Row]:
        connection = psycopg.connect(self._address, autocommit=True)
        try:
            with _begin(connection, _WRITE) as transaction:
                migrate(transaction, "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
        except BaseException:
            connection.close()
            raise
        return connection


@contextmanager
def _begin(connection: psycopg.Connection[Row], opening: str) -> Iterator[Transaction]:
    with connection.transaction(), connection.cursor() as cursor:
        cursor.execute(opening, prepare=False)
        yield _Transaction(cursor)
