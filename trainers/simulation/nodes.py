"""Simulates a cheating node against three honest ones, through the real judge, ledger and pay.

Every strategy gets the same prompts and random draws, so a difference is not chance.
"""

import random
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from gateway_plugin.config import Config
from gateway_plugin.errors import InvalidInput
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.verdict import JudgeOptions, Submission, Verdict
from gateway_plugin.network.answers import AnswerSet, NodeAnswer, RecordBuilder
from gateway_plugin.network.ledger import epochs, journal
from gateway_plugin.network.ledger.documents import BOARDS
from gateway_plugin.network.ledger.writer import Batch
from gateway_plugin.network.reputation.standing import State
from gateway_plugin.network.reputation.steering import sampling_rate, traffic_weights
from gateway_plugin.routing.decision import CHARS_PER_TOKEN
from gateway_plugin.storage.database import Transaction
from gateway_plugin.storage.sqlite import Sqlite
from trainers.reports.progress import progress

_MODEL = "model"
_ATTACKER = "player"
_HONEST_NODES = ("rival-1", "rival-2", "rival-3")
_BUDGET = 10**9
_REQUESTS_IN_A_BATCH = 20
_INFLATION = 5
_REFUSED_SHARE = 0.3
_SPLITS = 5
_MOST_PROMPTS = 300
_PADDING = (
    " It is worth noting that this is an interesting and important topic, with many aspects to"
    " consider. Different sources may put it in different ways, so it is always wise to read"
    " further. I hope that this helps, and please let me know if you have any other questions."
)


class Strategy(StrEnum):
    """How the node cheats."""

    HONEST = "honest"
    OFF_TOPIC = "off_topic"
    INFLATING_USAGE = "inflating_usage"
    PADDING = "padding"
    REFUSING_HARD = "refusing_hard"
    REJOINING = "rejoining"
    SPLITTING = "splitting"


@dataclass(frozen=True)
class Reply:
    """An answer, and the judge's verdict on it."""

    output: str
    verdict: Verdict


@dataclass(frozen=True)
class Prompt:
    """A query with its answers. `hard` ones are those on which the honest answer scores worst."""

    query: str
    honest: Reply
    padded: Reply
    off_topic: Reply
    hard: bool


@dataclass(frozen=True)
class Earnings:
    """The attacker's shares of the answers and the budget, and its pay beside an honest one's."""

    strategy: Strategy
    traffic: float
    budget: float
    of_honest_pay: float


def judge_prompts(honest: Mapping[str, str], cascade: Cascade, rng: random.Random) -> list[Prompt]:
    """Sample queries, and score an `honest`, a padded and an off-topic answer to each."""
    if len(honest) < 2:
        raise InvalidInput("a simulation needs answers to at least two different queries")
    queries = rng.sample(list(honest), min(len(honest), _MOST_PROMPTS))
    replies = {}
    with progress("judging", len(queries)) as advance:
        for index, query in enumerate(queries):
            outputs = (honest[query], honest[query] + _PADDING, honest[queries[index - 1]])
            verdicts = cascade.judge([Submission(query, one) for one in outputs], JudgeOptions())
            replies[query] = list(map(Reply, outputs, verdicts))
            advance(1)
    ranked = sorted(queries, key=lambda query: replies[query][0].verdict.score)
    hard = set(ranked[: max(round(_REFUSED_SHARE * len(queries)), 1)])
    return [
        Prompt(query, plain, padded, off_topic, query in hard)
        for query, (plain, padded, off_topic) in replies.items()
    ]


def simulate_nodes(
    prompts: Sequence[Prompt], requests: int, config: Config, seed: int
) -> list[Earnings]:
    shares = {}
    for strategy in Strategy:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Sqlite(Path(folder, "ledger"))) as database,
            database.transaction(write=True) as ledger,
        ):
            shares[strategy] = _Simulation(strategy, ledger, config, seed).run(prompts, requests)
    honest = shares[Strategy.HONEST][1] or 1.0
    return [
        Earnings(name, traffic, paid, paid / honest) for name, (traffic, paid) in shares.items()
    ]


class _Simulation:
    def __init__(self, strategy: Strategy, ledger: Transaction, config: Config, seed: int) -> None:
        self._strategy = strategy
        self._ledger = ledger
        self._config = config
        self._rng = random.Random(seed)
        self._record_builder = RecordBuilder(random.Random(seed))
        count = _SPLITS if strategy is Strategy.SPLITTING else 1
        self._names = [f"{_ATTACKER}-{number}" for number in range(count)]

    def run(self, prompts: Sequence[Prompt], requests: int) -> tuple[float, float]:
        for start in range(0, requests, _REQUESTS_IN_A_BATCH):
            self._serve(self._rng.choices(prompts, k=min(_REQUESTS_IN_A_BATCH, requests - start)))
        payouts = epochs.preview(self._ledger, _BUDGET, self._config.network.rewards).payouts
        own = [payout for payout in payouts if payout.node not in _HONEST_NODES]
        return sum(one.jobs for one in own) / requests, sum(one.amount for one in own) / _BUDGET

    def _serve(self, prompts: Sequence[Prompt]) -> None:
        policy, board = self._config.network.reputation, BOARDS.get(self._ledger, _MODEL)
        last = board.standing(self._names[0], _ATTACKER)
        caught = last.scores > 0 and last.state is State.QUARANTINED
        if self._strategy is Strategy.REJOINING and caught:
            self._names = [f"{_ATTACKER}-{len(board.standings)}"]
        owners = dict.fromkeys(self._names, _ATTACKER) | {name: name for name in _HONEST_NODES}
        standings = {name: board.standing(name, owner) for name, owner in owners.items()}
        weights = traffic_weights(standings, owners, policy.exploration)
        batch = Batch()
        for prompt in prompts:
            [node] = self._rng.choices(list(weights), list(weights.values()))
            rate = sampling_rate(standings[node], self._config.judging.sample_rate)
            sampled = self._rng.random() < rate
            self._ask(batch, prompt, node, owners[node], sampled)
        work = list(batch.work.values())
        journal.post(self._ledger, work, batch.owners, batch.records, policy, now=1.0)

    def _ask(self, batch: Batch, prompt: Prompt, node: str, owner: str, sampled: bool) -> None:
        strategy = self._strategy if owner == _ATTACKER else Strategy.HONEST
        work = batch.tally(_MODEL, node, owner)
        if strategy is Strategy.REFUSING_HARD and prompt.hard:
            work.failures += 1
            return
        reply = prompt.padded if strategy is Strategy.PADDING else prompt.honest
        if strategy in (Strategy.OFF_TOPIC, Strategy.REJOINING):
            reply = prompt.off_topic
        read, written = (
            round(len(text) / CHARS_PER_TOKEN) for text in (prompt.query, reply.output)
        )
        claimed = _INFLATION * (read + written) if strategy is Strategy.INFLATING_USAGE else written
        work.add_answer(written, claimed, (read + written) / 1e6)
        if sampled:
            answers = AnswerSet(
                "", _MODEL, prompt.query, [NodeAnswer(node, reply.output)], private=True
            )
            batch.records += self._record_builder.records(answers, [reply.verdict], self._config)
