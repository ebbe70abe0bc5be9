"""Options for a question."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

import numpy as np
from pydantic import Field

from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.pool import subset_of
from trainers.benchmark_agent.tools.tool import Rejected, Tool, ToolRuntime
from trainers.grading.extraction import mentions, words
from trainers.readers.rows import as_text

_OPPOSITES = (("yes", "no"), ("true", "false"), ("valid", "invalid"), ("comply", "refuse"))
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")
_LETTER = re.compile(r"\(?([A-Z])[.)]?")


def opposites(draft: Draft) -> tuple[str, ...]:
    """The pair, such as yes and no, that the answer is one of; empty if there is none."""
    return next((pair for pair in _OPPOSITES if draft.answer.lower() in pair), ())


def lists_its_options(draft: Draft) -> bool:
    """Whether the key is the letter of an option in the question's own text."""
    letter = _LETTER.fullmatch(draft.answer)
    text = draft.spoken or draft.question
    return bool(letter and re.search(rf"(^|\s)\(?{letter[1]}[.)] ", text))


class AddChoices(Tool):
    """Make an open question multiple-choice, with wrong options that resemble the answer."""

    count: int = Field(default=4, ge=2, le=10)

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        if draft.choices or lists_its_options(draft):
            return draft
        if pair := opposites(draft):
            other = pair[1 - pair.index(draft.answer.lower())]
            cased = other.capitalize() if draft.answer[0].isupper() else other
            return replace(draft, choices=(draft.answer, cased))
        rng = runtime.rng(draft)
        if _NUMBER.fullmatch(draft.answer):
            return replace(draft, choices=_numbers(draft.answer, self.count, rng))
        choices, right = [draft.answer], list(map(words, draft.accepted))
        for candidate in _distractors(draft, runtime, rng):
            said = words(candidate)
            overlaps = any(mentions(said, one) or mentions(one, said) for one in right)
            if not overlaps and all(candidate.casefold() != one.casefold() for one in choices):
                choices.append(candidate)
            if len(choices) == self.count:
                return replace(draft, choices=tuple(choices))
        raise Rejected("too few distractors")


class ShuffleChoices(Tool):
    """Put the options in a random order."""

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        if any(re.search(r"of the above|\bboth [A-Z] and [A-Z]\b", one) for one in draft.choices):
            return draft
        order = runtime.rng(draft).permutation(len(draft.choices))
        return replace(draft, choices=tuple(draft.choices[index] for index in order))


def _numbers(answer: str, count: int, rng: np.random.Generator) -> tuple[str, ...]:
    """Numeric options: evenly spaced, as round as the key, and with the key at a random rank."""
    key = Decimal(answer.replace(",", ""))
    unit = Decimal(1).scaleb(int((key if "." in answer else key.normalize()).as_tuple().exponent))
    step = unit * max(1, round(abs(key) / unit * Decimal(rng.uniform(0.05, 0.2))))
    below = int(rng.integers(count))
    if key >= 0:
        below = min(below, int(key / step))
    form = ",f" if "," in answer else "f"
    others = (format(key + step * away, form) for away in range(-below, count - below) if away)
    return (answer, *others)


def _distractors(draft: Draft, runtime: ToolRuntime, rng: np.random.Generator) -> Iterator[str]:
    """The item's known wrong answers, and then its neighbours' keys, the most alike first."""
    wrong = draft.source.row.nested("incorrect")
    if isinstance(wrong, list):
        yield from filter(None, map(as_text, wrong))
        return
    neighbours = runtime.pool[draft.dataset].subsets[subset_of(draft.source)]
    drawn = [neighbours[index] for index in rng.permutation(len(neighbours))[:200]]

    def form(text: str) -> tuple[object, ...]:
        return bool(re.search(r"\d", text)), text[0].isupper(), len(text.split()).bit_length()

    def distance(text: str) -> tuple[bool, ...]:
        return tuple(a != b for a, b in zip(form(text), form(draft.answer), strict=True))

    keys = (
        item.answers[0] for item in drawn if item.question != draft.source.question or item.file
    )
    yield from sorted(keys, key=distance)
