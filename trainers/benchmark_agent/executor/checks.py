"""The faults that need no LLM to find."""

import re
from enum import StrEnum
from pathlib import Path

import soundfile
from PIL import Image

from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.plan import Goal
from trainers.benchmark_agent.tools.choices import lists_its_options, opposites
from trainers.grading.extraction import mentions, words
from trainers.llm.messages import IMAGE_TYPES

_CUES = {"answer", "solution", "hint", "key", "result", "spoiler", "correct", "ans"}
_CUE_REACH = 5
_CLAUSE_END = re.compile(r"(?<=[.?!,])\s+|\n")
# A few words after the question mark, or in brackets at the very end.
_TRAILING_WORDS = re.compile(r"(?<=[?=])(?: +[^\s?=]+){1,5}$|(?<= )\[[\w$.,%-]+\]$")


class Fault(StrEnum):
    """Why an item is rejected."""

    MISSING_MEDIA = "missing or unreadable media"
    KEY_NOT_AN_OPTION = "the key is not an option"
    DUPLICATE_OPTIONS = "duplicate options"
    LEAK = "the answer is given away"
    WRONG_FORM = "not the subtask's modality or answer type"


def fault_of(draft: Draft) -> Fault | None:
    if draft.file and not readable(draft.file):
        return Fault.MISSING_MEDIA
    if draft.choices and normalized(draft.answer) not in map(normalized, draft.choices):
        return Fault.KEY_NOT_AN_OPTION
    if distinct_choices(draft) != draft.choices:
        return Fault.DUPLICATE_OPTIONS
    return Fault.LEAK if _leaks(draft) else None


def has_form(draft: Draft, goal: Goal) -> bool:
    fits = {
        "binary": bool(opposites(draft)) or len(draft.choices) == 2,
        "choice": bool(draft.choices) or lists_its_options(draft),
        "span": draft.answer.casefold() in (draft.spoken or draft.context).casefold(),
    }
    return draft.modality == goal.modality and fits.get(goal.answer_type, True)


def normalized(option: str) -> str:
    return " ".join(option.casefold().split()).removesuffix(".")


def distinct_choices(draft: Draft) -> tuple[str, ...]:
    """The key as it is spelt, and one of each other option that is not itself a right answer."""
    right = set(map(normalized, draft.accepted))
    kept: dict[str, str] = {}
    for option in draft.choices:
        if normalized(option) == normalized(draft.answer):
            kept.setdefault(normalized(option), draft.answer)
        elif normalized(option) not in right:
            kept.setdefault(normalized(option), option)
    return tuple(kept.values())


def readable(file: Path) -> bool:
    try:
        if file.suffix.lower() not in IMAGE_TYPES:
            return len(soundfile.read(file)[0]) > 0
        with Image.open(file) as image:
            return image.load() is not None
    except (OSError, soundfile.SoundFileError, Image.DecompressionBombError):
        return False


def _leaks(draft: Draft) -> bool:
    """Whether the text singles the answer out. A passage may hold it, and a question may offer it
    among others, but neither may announce it."""
    key = words(draft.answer)
    if not key:
        return False
    whole = draft.spoken or f"{draft.context}\n{draft.question}"
    if lists_its_options(draft):
        return _points_at_letter(whole, key[0].upper())
    if any(_states_answer(clause, key, draft) for clause in _CLAUSE_END.split(whole)):
        return True
    question = draft.source.question if draft.spoken else draft.question
    # A number or a yes in the question is usually one of its givens, unless it is tacked on.
    if _is_common(draft):
        trailing = _TRAILING_WORDS.search(question)
        question = trailing[0] if trailing else ""
    said = words(question)
    return mentions(said, key) and "or" not in said and not _names_another_option(said, draft)


def _points_at_letter(text: str, letter: str) -> bool:
    """Whether the text marks the right letter, beyond its one place in the list of options."""
    marked = re.findall(rf"\({letter}\)|^{letter}[.)] ", text, re.MULTILINE)
    cued = rf"(?i:{'|'.join(_CUES)})(?: is|:) {letter}\b(?! [a-z])"
    return len(marked) > 1 or bool(re.search(cued, text))


def _states_answer(clause: str, key: list[str], draft: Draft) -> bool:
    said = words(clause)
    for index, word in enumerate(said):
        if word in _CUES and (word in ("answer", "hint") or ":" in clause or len(said) < 12):
            following = said[index + 1 : index + _CUE_REACH + len(key)]
            if mentions(following, key) and not _names_another_option(following, draft):
                return True
    return False


def _is_common(draft: Draft) -> bool:
    numeric = not re.search(r"[^\W\d]", draft.answer)
    return numeric or bool(opposites(draft))


def _names_another_option(said: list[str], draft: Draft) -> bool:
    key = words(draft.answer)
    others = opposites(draft) or (() if _is_common(draft) else draft.choices)
    return any(mentions(said, other) and not mentions(key, other) for other in map(words, others))
