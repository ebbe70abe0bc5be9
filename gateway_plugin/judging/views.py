"""What a network is shown: the instruction, one window of the answer, and evidence for it."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from gateway_plugin.judging.text import sentences, stems, words

INSTRUCTION_CHARS = 360
WINDOW_CHARS = 440
EVIDENCE_CHARS = 440
_LONGEST_QUOTE = 200
_LABEL = re.compile(r"^(?:question|passage|context|article|text|answer|q|a):\s*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class View:
    instruction: str
    window: str
    evidence: str


class Query:
    """A query, parted into what it asks and the source text that it supplies."""

    def __init__(self, text: str) -> None:
        lines = [_LABEL.sub("", line.strip()) for line in text.splitlines()]
        asked, supplied = _part([line for line in lines if line])
        self.instruction = " ".join(asked)
        self.source = [sentence for line in supplied for sentence in sentences(line)]

    @cached_property
    def source_words(self) -> list[list[str]]:
        return [words(sentence) for sentence in self.source]

    @cached_property
    def source_stems(self) -> list[frozenset[str]]:
        return [frozenset(stems(sentence)) for sentence in self.source_words]

    @cached_property
    def asked(self) -> frozenset[str]:
        return frozenset(stems(words(self.instruction)))

    @cached_property
    def rarity(self) -> dict[str, float]:
        """Inverse frequency of each stem among the source's sentences."""
        counts = Counter(stem for sentence in self.source_stems for stem in sentence)
        return {stem: math.log(1 + len(self.source) / count) for stem, count in counts.items()}

    def weight(self, found: frozenset[str]) -> float:
        # fsum is exact, so the order in which a set yields its members cannot move a score.
        return math.fsum(self.rarity[stem] for stem in found)

    @cached_property
    def bearing(self) -> list[float]:
        """How much of the instruction each source sentence holds."""
        return [self.weight(sentence & self.asked) for sentence in self.source_stems]

    def view(self, window: str) -> View:
        return View(self.instruction, window, self._evidence(window))

    def _evidence(self, window: str) -> str:
        if sum(map(len, self.source)) <= EVIDENCE_CHARS:
            return " ".join(self.source)
        claimed = frozenset(stems(words(window)))
        quote = quotation(window)
        gains = list(self.bearing)
        left, chosen, room = set(range(len(self.source))), [], EVIDENCE_CHARS
        quoting = [at for at in left if quote and quote.search(self.source[at])]
        while left:
            if quoting and not chosen:
                best = max(quoting, key=lambda at: gains[at])
            else:
                best = max(
                    left, key=lambda at: gains[at] + self.weight(self.source_stems[at] & claimed)
                )
            # The second sentence may overrun: it is the rival to the one that the answer cites.
            if len(self.source[best]) > room and len(chosen) > 1:
                break
            chosen.append(best)
            left.remove(best)
            room -= len(self.source[best])
            claimed -= self.source_stems[best]
        return " ".join(self.source[at] for at in sorted(chosen))


def _part(lines: list[str]) -> tuple[list[str], list[str]]:
    """The instruction is what stands at either end; the longest line is always source."""
    size = sum(map(len, lines))
    if size <= (INSTRUCTION_CHARS if len(lines) == 1 else INSTRUCTION_CHARS // 3):
        return lines, []
    longest = max(range(len(lines)), key=lambda at: len(lines[at]))
    if len(lines) > 1:
        start, end = _ends(lines[:longest], lines[longest + 1 :])
        if start or end:
            stop = len(lines) - end
            return lines[:start] + lines[stop:], lines[start:stop]
    pieces = [sentence for line in lines for sentence in sentences(line)]
    if pieces[-1].endswith("?") or len(pieces[0]) + len(pieces[-1]) > INSTRUCTION_CHARS:
        return pieces[-1:], pieces[:-1]
    return [pieces[0], pieces[-1]], pieces[1:-1]


def _ends(before: list[str], after: list[str]) -> tuple[int, int]:
    """How many leading and trailing lines to take: one of each, and then a closing question."""
    start = int(bool(before) and len(before[0]) <= INSTRUCTION_CHARS)
    room = INSTRUCTION_CHARS - sum(map(len, before[:start]))
    end = 2 if len(after) > 1 and after[-2].endswith("?") else min(len(after), 1)
    if end and after[-1].endswith("?") and room < len(after[-1]) <= INSTRUCTION_CHARS:
        return 0, 1
    return start, end if sum(map(len, after[len(after) - end :])) <= room else 0


def windows(output: str) -> list[str]:
    """The whole output, as runs of sentences of much the same length."""
    pieces = sentences(output)
    size = sum(len(piece) + 1 for piece in pieces)
    even = size / max(1, math.ceil(size / WINDOW_CHARS))
    packed = [""]
    for piece in pieces:
        last = packed[-1]
        if last and (len(last) >= even or len(last) + len(piece) >= WINDOW_CHARS):
            packed.append(piece)
        else:
            packed[-1] = f"{last} {piece}".lstrip()
    return packed


def quotation(text: str) -> re.Pattern[str] | None:
    """Finds a short text inside another, whatever the case, spacing and punctuation."""
    found = words(text) if len(text) <= _LONGEST_QUOTE else []
    return re.compile(r"\b" + r"\W*".join(found) + r"\b", re.IGNORECASE) if found else None
