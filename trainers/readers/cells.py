"""Parses the scores, amounts and prompts in a row's cells, and lists the usual column names."""

import ast
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from assay._messages import content_text, user_turns
from trainers.readers.rows import Row, as_number, as_text

PROMPT = ("prompt", "question", "query", "instruction", "input", "problem", "messages")
ITEM_ID = ("item_id", "item", "question_id", "prompt_id", "sample_id", "doc_id", "example_id")
TASK = ("task", "benchmark", "eval_name", "dataset", "category", "subject", "subset")
MODEL = ("model", "model_name", "model_id", "system", "examinee", "subject_id")
SCORE = ("score", "correct", "is_correct", "acc", "accuracy", "exact_match", "performance")
OUTPUT = ("output", "response", "model_response", "completion")

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "pass", "correct", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "incorrect", "falsch", "faux", "falso"), 0.0),
}


def as_score(value: Any) -> float:
    """A score from 0 to 1, or NaN if it is missing. Raises ValueError with the cause."""
    try:
        if 0 <= (score := float(value)) <= 1:
            return score
    except (ValueError, TypeError, OverflowError):
        pass
    return _parse_score(as_text(value))


@lru_cache(maxsize=4096)
def _parse_score(text: str) -> float:
    if (score := _BOOLEANS.get(text.casefold())) is not None:
        return score
    # No score is in the thousands, so the comma of `1,000` is a decimal one.
    score = as_number("1" if text == "1,000" else text)
    if score < 0 or score > 1:
        raise ValueError(f"a score is between 0 and 1, not {text}; rescale the scores")
    return score


def as_amount(value: object) -> float:
    """A length, cost or weight, or NaN if it is missing. Raises ValueError with the cause."""
    if (amount := as_number(value)) < 0:
        raise ValueError(f"{value} is negative")
    return amount


def can_parse(parse: Callable[[Any], float], value: object) -> bool:
    with suppress(ValueError):
        parse(value)
        return True
    return False


def prompt_of(row: Row, *roles: str) -> str:
    """The user's turns as one text. The cell holds text, a list of turns or chat messages."""
    roles = roles or PROMPT
    turns = _turns(row.nested(*roles), user_turns)
    return row.text(*roles) if turns is None else "\n\n".join(turns)


def output_chars_of(row: Row, *roles: str) -> float:
    """The mean length of the model's turns, or NaN if the row has none."""
    turns = _turns(row.nested(*roles), _assistant_turns)
    if turns is None:
        turns = [text] if (text := as_text(row.get(*roles))) else []
    return sum(map(len, turns)) / len(turns) if turns else math.nan


def _turns(cell: object, select: Callable[[list[Any]], list[str]]) -> list[str] | None:
    """A list of texts, or the turns that `select` takes from chat messages. Otherwise None."""
    if isinstance(cell, str) and cell.startswith(("['", '["')):
        # pandas writes a list into CSV as a Python literal.
        with suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings(action="ignore"):
            cell = ast.literal_eval(cell)
    if not isinstance(cell, list):
        return None
    if all(turn is None or isinstance(turn, str) for turn in cell):
        return list(map(as_text, cell))
    if all(isinstance(turn, dict) for turn in cell) and any("role" in turn for turn in cell):
        return list(map(as_text, select(cell)))
    return None


def _assistant_turns(messages: list[Any]) -> list[str]:
    return [content_text(one.get("content")) for one in messages if one.get("role") == "assistant"]
