"""Writes work and scores, updating reputation and the open epoch's tallies in one step."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

from gateway_plugin.config.network import ReputationConfig
from gateway_plugin.network.ledger.documents import BOARDS, Codec
from gateway_plugin.network.ledger.epochs import open_epoch
from gateway_plugin.network.reputation.standing import Score
from gateway_plugin.network.rewards.tallies import MILLI, Work
from gateway_plugin.storage.database import Transaction


@dataclass(frozen=True, slots=True)
class Texts:
    query: str
    output: str
    reference: str = ""


@dataclass(frozen=True, slots=True)
class Record:
    """A score to write. It has `texts` only if they are to be kept or shown to evaluators."""

    score: Score
    texts: Texts | None = None
    keep_texts: bool = False
    for_evaluators: bool = False


@dataclass(frozen=True, slots=True)
class Recorded:
    """A score as it is read back."""

    at: float
    request_id: str
    model: str
    judge: str
    stratum: str
    score: float
    texts: Texts | None


_TEXTS = Codec(Texts)


def post(
    transaction: Transaction,
    work: Sequence[Work],
    owners: Mapping[str, str],
    records: Sequence[Record],
    policy: ReputationConfig,
    now: float,
) -> None:
    """Write work and scores. `owners` holds the key behind each registered node of `work`."""
    epoch = open_epoch(transaction)
    models = {one.model for one in work} | {record.score.model for record in records}
    boards = {model: BOARDS.get(transaction, model) for model in sorted(models)}
    for one in work:
        boards[one.model].note_attempts(
            one.node, owners.get(one.node, ""), one.answers, one.failures, now
        )
    adjusted = [
        round(MILLI * boards[record.score.model].observe(record.score, policy))
        for record in records
    ]
    for model, board in boards.items():
        board.review(policy, now)
        BOARDS.put(transaction, board, model)
    transaction.run_many(
        "INSERT INTO work VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (epoch, model, node) "
        "DO UPDATE SET answers = work.answers + excluded.answers, "
        "failures = work.failures + excluded.failures, "
        "output_tokens = work.output_tokens + excluded.output_tokens, "
        "claimed_tokens = work.claimed_tokens + excluded.claimed_tokens, "
        "cost_nano_usd = work.cost_nano_usd + excluded.cost_nano_usd",
        [(epoch, *astuple(one)) for one in work],
    )
    _add_scores(transaction, epoch, list(zip(records, adjusted, strict=True)), now)


def latest_scores(transaction: Transaction, node: str, count: int) -> list[Recorded]:
    found = transaction.run(
        "SELECT at, request_id, model, judge, stratum, score, texts FROM scores "
        "WHERE node = ? ORDER BY id DESC LIMIT ?",
        node,
        count,
    )
    return [
        Recorded(at, request, model, judge, stratum, score, _TEXTS.load(texts) if texts else None)
        for at, request, model, judge, stratum, score, texts in found
    ]


def find_receipt(transaction: Transaction, receipt_id: str) -> str | None:
    found = transaction.run("SELECT body FROM receipts WHERE id = ?", receipt_id)
    return found[0][0] if found else None


def save_receipt(transaction: Transaction, receipt_id: str, body: str, now: float) -> None:
    """Mark a write as done, in the same transaction, so that a retry does not repeat it."""
    transaction.run(
        "INSERT INTO receipts VALUES (?, ?, ?) ON CONFLICT (id) "
        "DO UPDATE SET at = excluded.at, body = excluded.body",
        receipt_id,
        now,
        body,
    )


def _add_scores(
    transaction: Transaction, epoch: int, scored: Sequence[tuple[Record, int]], now: float
) -> None:
    counts: Counter[tuple[str, str, str]] = Counter()
    totals: Counter[tuple[str, str, str]] = Counter()
    rows = []
    for record, adjusted in scored:
        score = record.score
        key = (score.model, score.node, score.judge)
        counts[key] += 1
        totals[key] += adjusted
        texts = _TEXTS.dump(record.texts) if record.texts and record.keep_texts else None
        rows.append(
            (now, epoch, score.request_id, *key, score.stratum, score.value, adjusted, texts)
        )
    transaction.run_many(
        "INSERT INTO scores (at, epoch, request_id, model, node, judge, stratum, score, adjusted, "
        "texts) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        rows,
    )
    transaction.run_many(
        "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (epoch, model, node, judge) "
        "DO UPDATE SET scores = marks.scores + excluded.scores, "
        "total = marks.total + excluded.total",
        [(epoch, *key, count, totals[key]) for key, count in counts.items()],
    )
