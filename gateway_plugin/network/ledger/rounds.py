"""Consensus rounds. An answer's score is held back while evaluators vote on it.

An open round is `due` at its deadline, or as soon as all have voted. A closed one has no `due`,
and no text.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gateway_plugin.config.network import ConsensusConfig
from gateway_plugin.errors import Conflict, InvalidInput, NotFound
from gateway_plugin.network.consensus import FIRST_TRUST, Agreement, agree, draw_panel
from gateway_plugin.network.ledger.documents import Codec
from gateway_plugin.network.ledger.epochs import open_epoch
from gateway_plugin.network.ledger.journal import Record
from gateway_plugin.network.rewards.tallies import MILLI
from gateway_plugin.storage.database import Transaction

CONSENSUS = "consensus"
_PRESENT_SECONDS = 60.0
_MOST_OPEN = 1000
_RECORD = Codec(Record)


@dataclass(frozen=True, slots=True)
class Assignment:
    """An answer for an evaluator to score. It names neither the node nor the gateway's score."""

    round_id: str
    query: str
    output: str
    seconds_left: float


@dataclass(frozen=True, slots=True)
class Result:
    """`votes` is empty while the round is open. With no quorum, there is no `consensus`."""

    closed: bool
    consensus: float | None
    votes: dict[str, float]


def trusts(transaction: Transaction, now: float) -> dict[str, float]:
    """The trust in each evaluator that has lately asked for work."""
    return dict(
        transaction.run(
            "SELECT name, trust FROM evaluators WHERE seen > ? ORDER BY name",
            now - _PRESENT_SECONDS,
        )
    )


def open_rounds(
    transaction: Transaction,
    records: Sequence[Record],
    policy: ConsensusConfig,
    rng: random.Random,
    now: float,
) -> list[Record]:
    """Hold back the records that are for evaluators, where there is a quorum; return the rest."""
    if not any(record.for_evaluators for record in records):
        return list(records)
    present = trusts(transaction, now)
    [(waiting,)] = transaction.run("SELECT COUNT(*) FROM rounds WHERE due IS NOT NULL")
    rest = []
    for record in records:
        if not record.for_evaluators or len(present) < policy.quorum or waiting >= _MOST_OPEN:
            rest.append(record)
            continue
        waiting += 1
        round_id, deadline = rng.randbytes(16).hex(), now + policy.deadline_seconds
        transaction.run(
            "INSERT INTO rounds VALUES (?, ?, ?, ?, ?, NULL)",
            *(round_id, now, deadline, deadline, _RECORD.dump(record)),
        )
        transaction.run_many(
            "INSERT INTO ballots VALUES (?, ?, NULL, NULL)",
            [(round_id, name) for name in draw_panel(policy.rule, present, policy.panel, rng)],
        )
    return rest


def assignments(
    transaction: Transaction, evaluator: str, most: int, now: float
) -> list[Assignment]:
    """List the rounds that await this evaluator's vote, and make it eligible for new ones."""
    transaction.run(
        "INSERT INTO evaluators VALUES (?, ?, ?) ON CONFLICT (name) "
        "DO UPDATE SET seen = excluded.seen",
        *(evaluator, FIRST_TRUST, now),
    )
    found = transaction.run(
        "SELECT id, record, deadline FROM rounds JOIN ballots ON round = id "
        "WHERE due > ? AND evaluator = ? AND vote IS NULL ORDER BY due LIMIT ?",
        *(now, evaluator, most),
    )
    return [
        Assignment(round_id, texts.query, texts.output, deadline - now)
        for round_id, record, deadline in found
        if (texts := _RECORD.load(record).texts)
    ]


def vote(transaction: Transaction, round_id: str, evaluator: str, score: float, now: float) -> None:
    """Record a vote. The same vote again is harmless, so that a lost reply can be retried."""
    if not 0 <= score <= 10:
        raise InvalidInput("a vote is from 0 to 10")
    found = transaction.run(
        "SELECT vote, due FROM ballots JOIN rounds ON round = id WHERE id = ? AND evaluator = ?",
        *(round_id, evaluator),
    )
    if not found:
        raise NotFound("no such round was assigned to this key")
    [(earlier, due)] = found
    if earlier == score:
        return
    if earlier is not None:
        raise Conflict("this key has already voted in the round")
    if due is None or due <= now:
        raise Conflict("the round is over")
    transaction.run(
        "UPDATE ballots SET vote = ?, at = ? WHERE round = ? AND evaluator = ?",
        *(score, now, round_id, evaluator),
    )
    if not transaction.run("SELECT 1 FROM ballots WHERE round = ? AND vote IS NULL", round_id):
        transaction.run("UPDATE rounds SET due = 0 WHERE id = ?", round_id)


def result(transaction: Transaction, round_id: str) -> Result:
    found = transaction.run("SELECT due, consensus FROM rounds WHERE id = ?", round_id)
    if not found:
        raise NotFound("there is no such round")
    [(due, consensus)] = found
    if due is not None:
        return Result(False, None, {})
    votes = transaction.run(
        "SELECT evaluator, vote FROM ballots WHERE round = ? AND vote IS NOT NULL", round_id
    )
    return Result(True, consensus, dict(votes))


def any_due(transaction: Transaction, now: float) -> bool:
    return bool(transaction.run("SELECT 1 FROM rounds WHERE due <= ? LIMIT 1", now))


def close_due(transaction: Transaction, policy: ConsensusConfig, now: float) -> list[Record]:
    """Close the due rounds, and return their records, rescored where there was a quorum."""
    records = []
    for round_id, held in transaction.run(
        "SELECT id, record FROM rounds WHERE due <= ? ORDER BY opened, id", now
    ):
        record = _RECORD.load(held)
        consensus = _count_votes(transaction, round_id, policy)
        transaction.run(
            "UPDATE rounds SET due = NULL, record = NULL, consensus = ? WHERE id = ?",
            *(consensus, round_id),
        )
        if consensus is not None:
            agreed = replace(record.score, judge=CONSENSUS, value=consensus, peers=())
            record = replace(record, score=agreed)
        records.append(record)
    return records


def _count_votes(transaction: Transaction, round_id: str, policy: ConsensusConfig) -> float | None:
    ballots = transaction.run(
        "SELECT evaluator, vote, trust, (at - opened) / (deadline - opened) FROM ballots "
        "JOIN evaluators ON name = evaluator JOIN rounds ON id = round WHERE round = ?",
        round_id,
    )
    votes = {name: cast for name, cast, _, _ in ballots if cast is not None}
    agreement = None
    if len(votes) >= policy.quorum:
        agreement = agree(policy.rule, votes, {name: trust for name, _, trust, _ in ballots})
        transaction.run_many(
            "UPDATE evaluators SET trust = ? WHERE name = ?",
            [(trust, name) for name, trust in agreement.trust.items()],
        )
    _credit(transaction, {name: delay for name, _, _, delay in ballots}, agreement)
    return agreement.score if agreement else None


def _credit(
    transaction: Transaction, delays: dict[str, float | None], agreement: Agreement | None
) -> None:
    """Tally the evaluators' work. None is a missed vote; with no quorum, a vote earns nothing."""
    rows = [(name, 0, 1, 0, 0) for name, delay in delays.items() if delay is None]
    for name, closeness in agreement.closeness.items() if agreement else ():
        delay = max(delays[name] or 0.0, 0.0)
        rows.append((name, 1, 0, round(MILLI * closeness), round(MILLI * delay)))
    epoch = open_epoch(transaction)
    transaction.run_many(
        "INSERT INTO services VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (epoch, evaluator) "
        "DO UPDATE SET votes = services.votes + excluded.votes, "
        "missed = services.missed + excluded.missed, "
        "closeness = services.closeness + excluded.closeness, "
        "delay = services.delay + excluded.delay",
        [(epoch, *row) for row in rows],
    )
