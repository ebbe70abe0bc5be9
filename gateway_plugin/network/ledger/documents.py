"""Reputations, bans and the rewards policy, each stored as one JSON document."""

from functools import cached_property
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from gateway_plugin.config.network import RewardsConfig
from gateway_plugin.network.reputation.scoreboard import Scoreboard
from gateway_plugin.storage.database import Transaction

T = TypeVar("T")


class Codec(Generic[T]):
    """Converts a value to and from JSON text. It escapes NUL, which PostgreSQL would refuse."""

    def __init__(self, shape: type[T]) -> None:
        self._shape = shape

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._shape)

    def dump(self, value: T) -> str:
        return self._adapter.dump_json(value).decode()

    def load(self, text: str) -> T:
        return self._adapter.validate_json(text)


class DocumentTable(Generic[T]):
    """Documents of one kind, by name. A missing one reads as the default, `shape()`."""

    def __init__(self, kind: str, shape: type[T]) -> None:
        self._kind = kind
        self._shape = shape
        self._codec = Codec(shape)

    def get(self, transaction: Transaction, name: str = "") -> T:
        found = transaction.run(
            "SELECT body FROM documents WHERE kind = ? AND name = ?", self._kind, name
        )
        return self._codec.load(found[0][0]) if found else self._shape()

    def put(self, transaction: Transaction, value: T, name: str = "") -> None:
        transaction.run(
            "INSERT INTO documents VALUES (?, ?, ?, ?) ON CONFLICT (kind, name) "
            "DO UPDATE SET revision = excluded.revision, body = excluded.body",
            self._kind,
            name,
            revision(transaction) + 1,
            self._codec.dump(value),
        )

    def since(self, transaction: Transaction, seen: int = 0) -> dict[str, T]:
        """By name, those that were put after the revision `seen`."""
        found = transaction.run(
            "SELECT name, body FROM documents WHERE kind = ? AND revision > ?", self._kind, seen
        )
        return {name: self._codec.load(body) for name, body in found}


def revision(transaction: Transaction) -> int:
    return int(transaction.run("SELECT COALESCE(MAX(revision), 0) FROM documents")[0][0])


BOARDS = DocumentTable("board", Scoreboard)
BANS = DocumentTable("bans", set[str])
# The last gateway's, so that a command can settle without that gateway's configuration file.
POLICY = DocumentTable("rewards", RewardsConfig)
