"""Routed requests and their scores, as the ledger keeps them. Every score here is in 0..1."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway_plugin.config.learning import LearningConfig
from gateway_plugin.storage.database import Transaction


class Served(NamedTuple):
    """A routed request. `expected` is the forecast of its quality, and `key` the key's name."""

    id: str
    at: float
    key: str
    request_id: str
    prompt: str
    model: str
    node: str
    propensity: float
    expected: float
    output_chars: int


class Judged(NamedTuple):
    """The judges' score of `node`'s answer to the request `served`."""

    node: str
    score: float
    served: str


class Rated(NamedTuple):
    """The request that some feedback was about. `before` is any feedback that it replaced."""

    model: str
    expected: float
    before: float | None


@dataclass(frozen=True, slots=True)
class Record:
    """`judged` is by node, and has the peers that were asked the same."""

    served: Served
    feedback: float | None = None
    judged: dict[str, float] = field(default_factory=dict)


_COLUMNS = "id, at, key_name, request_id, prompt, model, node, propensity, expected, output_chars"


def add(transaction: Transaction, served: Iterable[Served], judged: Iterable[Judged]) -> None:
    """Store requests and their scores. Adding one twice is harmless; an orphan score is lost."""
    transaction.run_many(
        f"INSERT INTO traffic ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET at = excluded.at, node = excluded.node",
        served,
    )
    transaction.run_many(
        "INSERT INTO traffic_scores (node, score, served) SELECT ?, ?, id FROM traffic "
        "WHERE id = ? ON CONFLICT (served, node) DO UPDATE SET score = excluded.score",
        judged,
    )


def rate(transaction: Transaction, key: str, request_id: str, score: float) -> Rated | None:
    """Put feedback on the latest request that `key` made under `request_id`, if there is one."""
    found = transaction.run(
        "SELECT id, model, expected, feedback FROM traffic WHERE key_name = ? AND request_id = ? "
        "ORDER BY at DESC LIMIT 1",
        key,
        request_id,
    )
    if not found:
        return None
    [(served, *rated)] = found
    transaction.run("UPDATE traffic SET feedback = ? WHERE id = ?", score, served)
    return Rated(*rated)


def read(transaction: Transaction, config: LearningConfig, now: float) -> list[Record]:
    """The retained records, oldest first."""
    judged: dict[str, dict[str, float]] = defaultdict(dict)
    for served, node, score in transaction.run("SELECT served, node, score FROM traffic_scores"):
        judged[served][node] = score
    rows = transaction.run(
        f"SELECT feedback, {_COLUMNS} FROM traffic WHERE at > ? ORDER BY at, id",
        _oldest(config, now),
    )
    return [Record(Served(*row), feedback, judged[row[0]]) for feedback, *row in rows]


def prune(transaction: Transaction, config: LearningConfig, now: float) -> None:
    """Delete old records. Each key has its own limit, so none can push out the others'."""
    transaction.run("DELETE FROM traffic WHERE at <= ?", _oldest(config, now))
    most = config.max_records_per_key
    for (key,) in transaction.run(
        "SELECT key_name FROM traffic GROUP BY key_name HAVING COUNT(*) > ?", most
    ):
        transaction.run(
            "DELETE FROM traffic WHERE key_name = ? AND at <= "
            "(SELECT at FROM traffic WHERE key_name = ? ORDER BY at DESC LIMIT 1 OFFSET ?)",
            key,
            key,
            most,
        )


def _oldest(config: LearningConfig, now: float) -> float:
    return now - config.retention_days * 86400
