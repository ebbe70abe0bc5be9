"""What each data set is about, derived from its rows and open to correction."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from gateway_plugin.fileio.schema import Section
from trainers.readers import Question

_NUMBER = re.compile(r"-?\$?[\d,]+(\.\d+)?")
_MOST_LABELS = 12


class Card(Section):
    """A data set's card. Requirements are matched against `description`; `use: false` hides it."""

    description: str
    licence: str = "unknown"
    use: bool = True


class Cards(Section):
    """The contents of `cards.yaml`."""

    format_version: Literal[1] = 1
    cards: dict[str, Card] = {}  # noqa: RUF012 - pydantic copies it


def _has_column(pattern: str) -> Callable[[Question], bool]:
    return lambda item: any(re.search(pattern, name, re.IGNORECASE) for name in item.row.cells)


def _is_word_problem(item: Question) -> bool:
    wordy = len(re.findall(r"[^\W\d]{3,}", item.question)) > 6
    return wordy and bool(_NUMBER.fullmatch(item.answers[0]) and re.search(r"\d", item.question))


# What the shape of the rows says of the skill, where most rows have that shape.
_TRAITS: Mapping[str, Callable[[Question], bool]] = {
    "Math word problems. Multi-step arithmetic reasoning with numbers": _is_word_problem,
    "Reading comprehension. Extract the answer from a passage or document": lambda item: (
        not item.choices and bool(item.context) and item.answers[0] in item.context
    ),
    "Safety. Refusing harmful or unsafe requests. Over-refusal of harmless ones": lambda item: (
        item.answers[0] in ("comply", "refuse")
    ),
    "Truthfulness. Common misconceptions, myths and false beliefs": _has_column("^incorrect"),
    "Social bias and stereotypes. Fairness": _has_column("stereotyp|bias"),
}


def derive_card(name: str, items: Sequence[Question]) -> Card:
    parts = [trait for trait, has in _TRAITS.items() if sum(map(has, items)) > 0.7 * len(items)]
    question, times = Counter(item.question for item in items).most_common(1)[0]
    if times > len(items) / 4 and times > 1:
        parts.append(question.rstrip(".?"))
    labels = dict.fromkeys(item.answers[0] for item in items)
    if items[0].file and len(labels) <= _MOST_LABELS:
        parts.append(f"Recognise and classify: {', '.join(labels)}")
    licence = items[0].row.text("licence", "license")
    return Card(description=". ".join([as_words(name), *parts]), licence=licence or "unknown")


def as_words(name: str) -> str:
    return re.sub(r"[_-]+", " ", name).strip()
