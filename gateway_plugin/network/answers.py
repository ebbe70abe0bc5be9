"""Nodes' answers to one prompt, as submissions for the judges and as records for the ledger."""

import random
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from gateway_plugin.config import Config
from gateway_plugin.judging.verdict import Peer, Submission, Verdict
from gateway_plugin.network.ledger.journal import Record, Texts
from gateway_plugin.network.reputation.standing import Score

_PROMPTS_REMEMBERED = 4096


@dataclass(frozen=True, slots=True)
class NodeAnswer:
    """A node's output, and the trust in that node."""

    node: str
    output: str
    owner: str = ""
    trust: float = 1.0


@dataclass(frozen=True, slots=True)
class AnswerSet:
    """The answers to one prompt. `expected` is the router's forecast of the model, in 0..1.

    The text of a `private` one is neither stored nor shown to evaluators.
    """

    request_id: str
    model: str
    query: str
    answers: Sequence[NodeAnswer]
    reference: str = ""
    expected: float | None = None
    private: bool = False

    def submissions(self) -> list[Submission]:
        """One for each answer. Its peers leave out nodes of the same owner, and untrusted ones."""
        return [
            Submission(
                self.query,
                one.output,
                self.reference,
                tuple(
                    Peer(other.output, other.trust)
                    for other in self.answers
                    if other is not one
                    and other.trust > 0
                    and not (one.owner and other.owner == one.owner)
                ),
            )
            for one in self.answers
        ]

    def stratum(self, verdict: Verdict) -> str:
        """How the answer was checked, the prompt's length class, and the router's forecast."""
        kind = (
            "known" if self.reference else "peers" if "agreement" in verdict.dimensions else "alone"
        )
        forecast = "" if self.expected is None else f"/{min(max(int(4 * self.expected), 0), 3)}"
        return f"{kind}/{len(self.query).bit_length() // 2}{forecast}"


class RecordBuilder:
    """Turns verdicts into the ledger's records, and draws those that evaluators vote on."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._repeats: OrderedDict[int, int] = OrderedDict()

    def records(
        self, group: AnswerSet, verdicts: Sequence[Verdict], config: Config
    ) -> list[Record]:
        scored = list(zip(group.answers, verdicts, strict=True))
        keep = config.ledger.store_text and not group.private
        # A known answer is better than a vote, and must stay a secret.
        share = 0.0 if group.private or group.reference else config.network.consensus.share
        records = []
        for answer, verdict in scored:
            score = Score(
                group.request_id,
                group.model,
                answer.node,
                verdict.artifact_version,
                verdict.score,
                group.stratum(verdict),
                1 / self._times_asked(group, answer.node),
                tuple((one.node, its.score) for one, its in scored if one is not answer),
            )
            shown = self._rng.random() < share
            texts = Texts(group.query, answer.output, group.reference)
            records.append(Record(score, texts if keep or shown else None, keep, shown))
        return records

    def _times_asked(self, group: AnswerSet, node: str) -> int:
        """Count a node's answers to this prompt. Repeats weigh less, or a health check, which
        always goes to the same node, would be all of that node's reputation."""
        key = hash((group.model, node, group.query))
        self._repeats[key] = times = self._repeats.pop(key, 0) + 1
        if len(self._repeats) > _PROMPTS_REMEMBERED:
            self._repeats.popitem(last=False)
        return times
