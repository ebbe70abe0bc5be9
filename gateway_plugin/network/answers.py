"""From nodes' answers to what the judges are asked, and from verdicts to the ledger's records."""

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
    entrants: Sequence[NodeAnswer]
    reference: str = ""
    expected: float | None = None
    private: bool = False

    def submissions(self) -> list[Submission]:
        """Nodes of one owner, and nodes that have no trust, vouch for nobody."""
        return [
            Submission(
                self.query,
                one.output,
                self.reference,
                tuple(
                    Peer(other.output, other.trust)
                    for other in self.entrants
                    if other is not one
                    and other.trust > 0
                    and not (one.owner and other.owner == one.owner)
                ),
            )
            for one in self.entrants
        ]

    def stratum(self, verdict: Verdict) -> str:
        """How the answer was checked, the prompt's length class, and the router's forecast."""
        kind = (
            "known" if self.reference else "peers" if "agreement" in verdict.dimensions else "alone"
        )
        forecast = "" if self.expected is None else f"/{min(max(int(4 * self.expected), 0), 3)}"
        return f"{kind}/{len(self.query).bit_length() // 2}{forecast}"


class RecordBuilder:
    def __init__(self, lots: random.Random) -> None:
        self._lots = lots
        self._repeats: OrderedDict[int, int] = OrderedDict()

    def records(
        self, contest: AnswerSet, verdicts: Sequence[Verdict], config: Config
    ) -> list[Record]:
        scored = list(zip(contest.entrants, verdicts, strict=True))
        keep = config.ledger.store_text and not contest.private
        # A known answer is better than a vote, and must stay a secret.
        share = 0.0 if contest.private or contest.reference else config.network.consensus.share
        records = []
        for entrant, verdict in scored:
            score = Score(
                contest.request_id,
                contest.model,
                entrant.node,
                verdict.artifact_version,
                verdict.score,
                contest.stratum(verdict),
                1 / self._times_asked(contest, entrant.node),
                tuple((one.node, its.score) for one, its in scored if one is not entrant),
            )
            shown = self._lots.random() < share
            texts = Texts(contest.query, entrant.output, contest.reference)
            records.append(Record(score, texts if keep or shown else None, keep, shown))
        return records

    def _times_asked(self, contest: AnswerSet, node: str) -> int:
        """A prompt keeps to its node, so one that is sent over and over, as a health check is,
        would otherwise be all of that node's reputation."""
        key = hash((contest.model, node, contest.query))
        self._repeats[key] = times = self._repeats.pop(key, 0) + 1
        if len(self._repeats) > _PROMPTS_REMEMBERED:
            self._repeats.popitem(last=False)
        return times
