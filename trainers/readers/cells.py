"""What the cells of a results file mean, and the names that their columns go by."""

import ast
import math
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

from trainers.readers.rows import Row, as_number, as_text

PROMPT = ("prompt", "question", "query", "instruction", "input", "problem", "messages")
ITEM_ID = ("item_id", "item", "question_id", "prompt_id", "sample_id", "doc_id", "example_id")
TASK = ("task", "benchmark", "eval_name", "dataset", "category", "subject", "subset")
MODEL = ("model", "model_name", "model_id", "system", "examinee", "subject_id")
SCORE = ("score", "correct", "is_correct", "acc", "accuracy", "exact_match", "performance")
OUTPUT = ("output", "response", "model_response", "completion")

_VERDICTS = {
    **dict.fromkeys(("true", "yes", "pass", "correct", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "incorrect", "falsch", "faux", "falso"), 0.0),
}


def as_score(value: Any) -> float:
    """0..1, or NaN for a gap. Raises ValueError with the cause."""
    try:
        if 0 <= (score := float(value)) <= 1:
            return score
    except (ValueError, TypeError, OverflowError):
        pass
    return _spelled_score(as_text(value))


@lru_cache(maxsize=4096)
def _spelled_score(text: str) -> float:
    if (verdict := _VERDICTS.get(text.casefold())) is not None:
        return verdict
    # No score is in the thousands, so the comma of `1,000` is a decimal one.
    score = as_number("1" if text == "1,000" else text)
    if score < 0 or score > 1:
        raise ValueError(f"a score is between 0 and 1, not {text}; rescale the scores")
    return score


def score_of(row: Row, *roles: str) -> float:
    try:
        return as_score(row.get(*roles))
    except ValueError as error:
        raise row.fault(f"{row.column(*roles)}: {error}") from error


def as_amount(value: object) -> float:
    """A length, cost or weight; NaN for a gap. Raises ValueError with the cause."""
    if (amount := as_number(value)) < 0:
        raise ValueError(f"{value} is negative")
    return amount


def amount_of(row: Row, *roles: str) -> float:
    try:
        return as_amount(row.get(*roles))
    except ValueError as error:
        raise row.fault(f"{row.column(*roles)}: {error}") from error


def prompt_of(row: Row, *roles: str) -> str:
    """The user's side of a prompt, whether it is text, a list of turns or chat messages."""
    roles = roles or PROMPT
    turns = turns_of(row, "user", *roles)
    return row.text(*roles) if turns is None else "\n\n".join(turns)


def output_chars_of(row: Row, *roles: str) -> float:
    """The mean length of the model's turns; NaN where the row holds none."""
    turns = turns_of(row, "assistant", *roles)
    if turns is None:
        turns = [text] if (text := as_text(row.get(*roles))) else []
    return sum(map(len, turns)) / len(turns) if turns else math.nan


def turns_of(row: Row, speaker: str, *roles: str) -> list[str] | None:
    """What `speaker` said, or None where the cell is no list of texts or of chat messages."""
    turns = row.nested(*roles)
    if isinstance(turns, str) and turns.startswith(("['", '["')):
        # pandas writes a list into CSV as Python spells it.
        with suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings(action="ignore"):
            turns = ast.literal_eval(turns)
    if not isinstance(turns, list):
        return None
    if all(isinstance(turn, dict) and "role" in turn for turn in turns):
        return [message_text(turn) for turn in turns if turn["role"] == speaker]
    if all(turn is None or isinstance(turn, str) for turn in turns):
        return list(map(as_text, turns))
    return None


def message_text(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(filter(None, map(as_text, texts)))
    return as_text(content)
