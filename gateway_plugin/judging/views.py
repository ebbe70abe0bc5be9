"""Parses a query, splits an answer into windows, and selects the evidence for each window."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gateway_plugin.judging.text import sentences, stems, words

INSTRUCTION_CHARS = 360
WINDOW_CHARS = 440
EVIDENCE_CHARS = 440
_LONGEST_QUOTE = 200
_SHORTLIST = 64
_LABEL = re.compile(r"^(?:question|passage|context|article|text|q):\s*|^\w+:$", re.IGNORECASE)
_ASKS_FIRST = re.compile(r"\?$|\b(?:following|below)\b")
_ASKS_LAST = re.compile(r"\?$|^(?:User|Human):|\babove\b")
_SUMMARY = re.compile(r"\b(?:summar|tl;?dr|synopsis|condense|gist\b|recap\b|sum up)", re.I)
_QUESTION = re.compile(r"\?|\b(?:wh(?:at|o|en|ere|ich|y|om|ose)|how)\b", re.IGNORECASE)
_SUM = re.compile(r"\b(?:how (?:many|much|long|old|far)|calculate|total|percentage)\b", re.I)
_OPEN_ENDED = re.compile(
    r"^(?!.*\b(?:wh[aeio]\w*|how)\b)(?:is|are|do|can|should)\b|\b(?:why|what if|some|you|your|my|me"
    r"|i|how (?!many|much|long|old|far)\w+|explain|describe|write|imagine|suggest|compare|discuss"
    r"|generate|create|differences?|best way)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+|\b(?:twice|half|two|three|four|five|six|ten)\b")
_LONGEST_TRIVIA = 260

TASKS = ("reading", "summary", "fact", "math", "open")


@dataclass(frozen=True, slots=True)
class View:
    """A network's input: the instruction, one window of the answer, and source text for it."""

    instruction: str
    window: str
    evidence: str


class Query:
    """A query, split into its instruction and the source text that it supplies."""

    def __init__(self, text: str) -> None:
        self.text = text
        lines = [_LABEL.sub("", line.strip()) for line in text.splitlines()]
        asked, supplied = _split_instruction([line for line in lines if line])
        self.instruction = " ".join(asked)
        self.source = [sentence for line in supplied for sentence in sentences(line)]

    @cached_property
    def task(self) -> str:
        """One of `TASKS`, from the query alone, so an answer cannot choose how it is judged."""
        if self.source and _SUMMARY.search(self.instruction):
            return "summary"
        one_line = len(self.text.splitlines()) == 1
        if one_line and _SUM.search(self.text) and len(_NUMBER.findall(self.text)) > 1:
            return "math"
        if "User:" in self.text or not _QUESTION.search(self.instruction):
            return "open"
        if self.source and (not one_line or len(self.text) > 2 * INSTRUCTION_CHARS):
            return "reading"
        trivia = len(self.text) <= _LONGEST_TRIVIA and not _OPEN_ENDED.search(self.text)
        return "fact" if trivia else "open"

    @cached_property
    def words(self) -> list[str]:
        return words(self.text)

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
    def relevance(self) -> list[float]:
        """Each source sentence's overlap with the instruction, weighted by rarity."""
        return [self.weight(sentence & self.asked) for sentence in self.source_stems]

    def view(self, window: str) -> View:
        return View(self.instruction, window, self._evidence(window))

    @cached_property
    def _sentences_by_stem(self) -> dict[str, list[int]]:
        """The sentences with each stem, and under "" all of them, most relevant first."""
        ranked = sorted(range(len(self.source)), key=lambda at: -self.relevance[at])
        by_stem = {"": ranked}
        for at in ranked:
            for stem in self.source_stems[at]:
                by_stem.setdefault(stem, []).append(at)
        return by_stem

    def _shortlist(self, claimed: frozenset[str]) -> list[int]:
        """Candidate evidence sentences. It bounds the work, however long the source is."""
        if len(self.source) <= _SHORTLIST:
            return list(range(len(self.source)))
        near = {at for stem in ("", *claimed) for at in self._sentences_by_stem.get(stem, ())[:8]}

        def gain(at: int) -> float:
            return self.relevance[at] + self.weight(self.source_stems[at] & claimed)

        return sorted(sorted(near), key=gain, reverse=True)[:_SHORTLIST]

    def _evidence(self, window: str) -> str:
        if sum(map(len, self.source)) <= EVIDENCE_CHARS:
            return " ".join(self.source)
        claimed = frozenset(stems(words(window)))
        quote = quotation(window)
        gains = list(self.relevance)
        chosen: list[int] = []
        left, room = self._shortlist(claimed), EVIDENCE_CHARS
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


@lru_cache(maxsize=128)
def parse_query(text: str) -> Query:
    """Cached, since every tier asks for it, and for each of a query's answers."""
    return Query(text)


def _split_instruction(lines: list[str]) -> tuple[list[str], list[str]]:
    """The instruction, from either end, and the source. The longest line is always source."""
    size = sum(map(len, lines))
    if size <= (INSTRUCTION_CHARS if len(lines) == 1 else INSTRUCTION_CHARS // 3):
        return lines, []
    longest = max(range(len(lines)), key=lambda at: len(lines[at]))
    start, end = _instruction_ends(lines[0] * (longest > 0), lines[-1] * (longest < len(lines) - 1))
    if start or end:
        stop = len(lines) - end
        return lines[:start] + lines[stop:], lines[start:stop]
    pieces = [sentence for line in lines for sentence in sentences(line)]
    if pieces[-1].endswith("?") or len(pieces[0]) + len(pieces[-1]) > INSTRUCTION_CHARS:
        return pieces[-1:], pieces[:-1]
    return [pieces[0], pieces[-1]], pieces[1:-1]


def _instruction_ends(first: str, last: str) -> tuple[bool, bool]:
    """Whether the first line, and the last, are instruction. Either may be empty."""
    opens, closes = 0 < len(first) <= INSTRUCTION_CHARS, 0 < len(last) <= INSTRUCTION_CHARS
    if closes and _ASKS_LAST.search(last):
        return opens and len(first) + len(last) <= INSTRUCTION_CHARS, True
    if opens and (_ASKS_FIRST.search(first) or len(first) + len(last) > INSTRUCTION_CHARS):
        return True, False
    return opens, closes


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
