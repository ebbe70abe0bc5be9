"""One submission on its way through the cascade."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from gateway_plugin.judging import checks, tricks
from gateway_plugin.judging.tiers import MOST_WINDOWS, STRUCTURE
from gateway_plugin.judging.verdict import Submission
from gateway_plugin.judging.views import EVIDENCE_CHARS, Query, parse_query, windows
from gateway_plugin.numeric.arrays import Floats

LONGEST_OUTPUT = 200_000
LONGEST_QUERY = 100_000
_SURROGATE = re.compile("[\ud800-\udfff]")


def bounded(text: str, most: int) -> str:
    """Valid Unicode of at most so many characters. Of a longer text, both ends are kept."""
    if len(text) > most:
        text = f"{text[: most // 2 - 1]}\n{text[-most // 2 :]}"
    return _SURROGATE.sub("\ufffd", text)


@dataclass
class Case:
    """`signals` has an entry for each network that has read the answer, of which `tier` is last."""

    submission: Submission
    query: Query
    output: str
    windows: int
    fault: str | None
    flags: list[str]
    tier: str = STRUCTURE
    signals: list[Floats] = field(default_factory=list)
    spent_ms: float = 0.0

    @classmethod
    def open(cls, submission: Submission) -> "Case":
        query = parse_query(bounded(submission.query, LONGEST_QUERY))
        output = bounded(submission.output, LONGEST_OUTPUT)
        fault = checks.fault(query, output)
        if fault:
            flags = [fault]
        elif checks.is_foreign(checks.prose(output)) or checks.is_foreign(query.text):
            flags = ["unreadable"]
        else:
            flags = ["structured"] if checks.is_structured(output) else []
        return cls(submission, query, output, len(windows(output)), fault, flags)

    @property
    def readable(self) -> bool:
        return "unreadable" not in self.flags and "structured" not in self.flags

    @cached_property
    def caught(self) -> bool:
        """Whether a rule finds a trick. Those rules can err, so some of the score is kept."""
        query, output = self.query, self.output
        return not self.fault and (
            tricks.lobbies(query, output) or tricks.changes_subject(query, output)
        )

    def cuts(self) -> tuple[str, ...]:
        """What went unread, in words."""
        found = [
            f"{name}: {len(text) - most} characters in the middle were not read"
            for name, text, most in (
                ("query", self.submission.query, LONGEST_QUERY),
                ("output", self.submission.output, LONGEST_OUTPUT),
            )
            if len(text) > most
        ]
        if self.signals and sum(map(len, self.query.source)) > EVIDENCE_CHARS:
            found.append(
                f"query: {self.tier} read the instruction, and those of the other "
                f"{len(self.query.source)} sentences that bear on the answer"
            )
        if self.signals and self.windows > (most := MOST_WINDOWS[self.tier]):
            found.append(f"output: {self.tier} read {most} of {self.windows} windows")
        return tuple(found)
