"""The state of one submission as it passes through the cascade."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from gateway_plugin.judging import checks
from gateway_plugin.judging.tiers import MOST_WINDOWS, STRUCTURE
from gateway_plugin.judging.verdict import Submission
from gateway_plugin.judging.views import EVIDENCE_CHARS, Query, parse_query, windows
from gateway_plugin.numeric.arrays import Floats

LONGEST_OUTPUT = 200_000
LONGEST_QUERY = 100_000
_SURROGATE = re.compile("[\ud800-\udfff]")


def truncate_middle(text: str, most: int) -> str:
    """Valid Unicode of at most `most` characters. Of a longer text, both ends are kept."""
    if len(text) > most:
        text = f"{text[: most // 2 - 1]}\n{text[-most // 2 :]}"
    return _SURROGATE.sub("\ufffd", text)


@dataclass
class Item:
    """`predicted` is from the feature models, and `signals` from each network up to `tier`."""

    submission: Submission
    query: Query
    output: str
    windows: int
    fault: str | None
    flags: list[str]
    tier: str = STRUCTURE
    predicted: Floats = field(init=False)
    signals: list[Floats] = field(default_factory=list)
    spent_ms: float = 0.0

    @classmethod
    def parse(cls, submission: Submission) -> "Item":
        query = parse_query(truncate_middle(submission.query, LONGEST_QUERY))
        output = truncate_middle(submission.output, LONGEST_OUTPUT)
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
    def cheat_detected(self) -> bool:
        """Whether a rule finds a cheat. Those rules can err, so some of the score is kept."""
        query, output = self.query, self.output
        return not self.fault and (
            checks.addresses_grader(query, output) or checks.changes_subject(query, output)
        )

    def cuts(self) -> tuple[str, ...]:
        """Messages that say which parts of the input were truncated."""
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
