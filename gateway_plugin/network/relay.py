"""Outputs that reached the operator by a transport of its own."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from gateway_plugin.config import Config
from gateway_plugin.errors import Conflict, Overloaded
from gateway_plugin.judging.verdict import Verdict
from gateway_plugin.network.answers import AnswerSet
from gateway_plugin.network.ledger.documents import Codec
from gateway_plugin.network.ledger.journal import find_receipt, leave_receipt
from gateway_plugin.network.ledger.writer import Batch, enter
from gateway_plugin.network.monitor import Network
from gateway_plugin.routing.decision import CHARS_PER_TOKEN
from gateway_plugin.runtime.scoring import Scorer
from gateway_plugin.storage.database import Transaction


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
    def __init__(self, network: Network, scorer: Scorer) -> None:
        self._network = network
        self._scorer = scorer
        self._waiting = 0

    async def submit(
        self, delivery: RelayedOutputs, config: Config
    ) -> tuple[dict[str, Verdict], bool]:
        """The verdicts by node, and whether they are those of an earlier try.

        If the judges or the ledger fail, nothing is recorded, for or against any node.
        """
        books = self._network.books
        key, digest = f"request {delivery.request_id}", delivery.digest()

        def earlier(transaction: Transaction) -> _Receipt | None:
            found = find_receipt(transaction, key)
            receipt = _RECEIPT.load(found) if found else None
            if receipt and receipt.digest != digest:
                raise Conflict(f"{key} was already submitted, with other contents")
            return receipt

        if receipt := await books.read(earlier):
            return receipt.verdicts, True
        verdicts, batch = await self._judge(delivery, config)

        def post(transaction: Transaction) -> _Receipt | None:
            # Another try may have finished while this one was being judged.
            if receipt := earlier(transaction):
                return receipt
            now = time.time()
            leave_receipt(transaction, key, _RECEIPT.dump(_Receipt(digest, verdicts)), now)
            enter(transaction, batch, config, now)
            return None

        receipt = await books.write(post)
        return (receipt.verdicts, True) if receipt else (verdicts, False)

    async def _judge(
        self, delivery: RelayedOutputs, config: Config
    ) -> tuple[dict[str, Verdict], Batch]:
        network, prices = self._network, config.models[delivery.model]
        if self._waiting >= config.judging.queue:
            raise Overloaded("the judges are busy")
        batch, entrants = Batch(), []
        for node, output in delivery.outputs.items():
            work = batch.tally(delivery.model, node, "")
            if output is None:
                work.failures += 1
                continue
            read, written = (round(len(one) / CHARS_PER_TOKEN) for one in (delivery.query, output))
            work.add_answer(written, None, prices.cost(read, written))
            entrants.append(network.entrant(delivery.model, node, "", output))
        contest = AnswerSet(
            delivery.request_id,
            delivery.model,
            delivery.query,
            entrants,
            delivery.reference,
            private=delivery.private,
        )
        self._waiting += 1
        try:
            verdicts = await self._scorer.score(contest.submissions(), live=True)
        finally:
            self._waiting -= 1
        batch.records = network.marker.records(contest, verdicts, config)
        return {one.node: its for one, its in zip(entrants, verdicts, strict=True)}, batch
