"""Scores and records outputs that the operator got from nodes outside the proxy."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from gateway_plugin.config import Config
from gateway_plugin.errors import Conflict, Overloaded
from gateway_plugin.judging.verdict import Verdict
from gateway_plugin.network.answers import AnswerSet, NodeAnswer, RecordBuilder
from gateway_plugin.network.ledger.documents import Codec
from gateway_plugin.network.ledger.journal import find_receipt, save_receipt
from gateway_plugin.network.ledger.writer import Batch, post_batch
from gateway_plugin.network.membership import Membership
from gateway_plugin.routing.decision import CHARS_PER_TOKEN
from gateway_plugin.runtime.scoring import Scorer
from gateway_plugin.storage.database import Transaction
from gateway_plugin.storage.threaded import ThreadedDatabase


@dataclass(frozen=True, slots=True)
class RelayedOutputs:
    """`outputs` are by node, with None for one that gave no answer."""

    request_id: str
    model: str
    query: str
    outputs: Mapping[str, str | None]
    reference: str
    private: bool

    def digest(self) -> str:
        content = (self.model, self.query, sorted(self.outputs.items()), self.reference)
        return hashlib.sha256(orjson.dumps(content)).hexdigest()


@dataclass(frozen=True, slots=True)
class _Receipt:
    digest: str
    verdicts: dict[str, Verdict]


_RECEIPT = Codec(_Receipt)


class Relay:
    def __init__(
        self,
        database: ThreadedDatabase,
        scorer: Scorer,
        membership: Membership,
        builder: RecordBuilder,
    ) -> None:
        self._database = database
        self._scorer = scorer
        self._membership = membership
        self._builder = builder
        self._waiting = 0

    async def submit(
        self, relayed: RelayedOutputs, config: Config
    ) -> tuple[dict[str, Verdict], bool]:
        """The verdicts by node, and whether they are those of an earlier try.

        If the judges or the ledger fail, nothing is recorded, for or against any node.
        """
        key, digest = f"request {relayed.request_id}", relayed.digest()

        def earlier(transaction: Transaction) -> _Receipt | None:
            found = find_receipt(transaction, key)
            receipt = _RECEIPT.load(found) if found else None
            if receipt and receipt.digest != digest:
                raise Conflict(f"{key} was already submitted, with other contents")
            return receipt

        if receipt := await self._database.read(earlier):
            return receipt.verdicts, True
        verdicts, batch = await self._judge(relayed, config)

        def post(transaction: Transaction) -> _Receipt | None:
            # Another try may have finished while this one was being judged.
            if receipt := earlier(transaction):
                return receipt
            now = time.time()
            save_receipt(transaction, key, _RECEIPT.dump(_Receipt(digest, verdicts)), now)
            post_batch(transaction, batch, config, now)
            return None

        receipt = await self._database.write(post)
        return (receipt.verdicts, True) if receipt else (verdicts, False)

    async def _judge(
        self, relayed: RelayedOutputs, config: Config
    ) -> tuple[dict[str, Verdict], Batch]:
        prices = config.models[relayed.model]
        if self._waiting >= config.judging.queue:
            raise Overloaded("the judges are busy")
        batch, answers = Batch(), []
        for node, output in relayed.outputs.items():
            work = batch.tally(relayed.model, node, "")
            if output is None:
                work.failures += 1
                continue
            read, written = (round(len(one) / CHARS_PER_TOKEN) for one in (relayed.query, output))
            work.add_answer(written, None, prices.cost(read, written))
            trust = self._membership.trust(relayed.model, node, "")
            answers.append(NodeAnswer(node, output, trust=trust))
        answer_set = AnswerSet(
            relayed.request_id,
            relayed.model,
            relayed.query,
            answers,
            relayed.reference,
            private=relayed.private,
        )
        self._waiting += 1
        try:
            verdicts = await self._scorer.score(answer_set.submissions(), live=True)
        finally:
            self._waiting -= 1
        batch.records = self._builder.records(answer_set, verdicts, config)
        return {one.node: its for one, its in zip(answers, verdicts, strict=True)}, batch
