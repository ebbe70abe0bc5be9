"""Scores that name their model: an object of `scores` on each row, or a row for each score."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import orjson

from trainers.readers.cells import (
    ITEM_ID,
    MODEL,
    OUTPUT,
    PROMPT,
    SCORE,
    TASK,
    as_amount,
    as_score,
    output_chars_of,
    prompt_of,
)
from trainers.readers.evidence import Evidence
from trainers.readers.rows import Row, as_text
from trainers.readers.tally import Tally
from trainers.reports.progress import note


def row_item(row: Row, id: str, tally: Tally, seen: Counter[str]) -> int:
    """The item of a file that has a row for each. `seen` counts the file's prompts so far."""
    prompt, task = prompt_of(row), row.text(*TASK)
    if id:
        item = tally.item(id, prompt, task)
    else:
        item = tally.item_asking(prompt, task=task, occurrence=seen[prompt])
        seen[prompt] += 1
    _annotate(row, item, tally)
    return item


def _annotate(row: Row, item: int, tally: Tally) -> None:
    """Of two columns that could name the task, the less likely one names the subset."""
    roles = [role for role in TASK if row.has(role)][1:]
    tally.annotate(item, as_text(row.get(*reversed(roles))), as_text(row.get("file")))


def read_nested(rows: Iterable[Row], tally: Tally) -> None:
    seen: Counter[str] = Counter()
    models: dict[str, int] = {}
    measures = (
        ("scores", as_score, tally.scores),
        ("output_chars", as_amount, tally.output_chars),
        ("costs", as_amount, tally.costs),
    )
    for row in rows:
        if not row.has("scores"):
            raise row.lacks("scores")
        if row.number("format_version") > 1:
            raise row.fault("a later release wrote this format; upgrade Assay")
        item = row_item(row, row.id("id", *ITEM_ID), tally, seen)
        for role, parse, measure in measures:
            for name, value in _by_model(row, role, parse):
                if name not in models:
                    models[name] = tally.model(as_text(name))
                measure.add(item, models[name], value)


def nested_lines(evidence: Evidence) -> bytes:
    """The scores as JSON Lines that `read_nested` takes, with null for a gap."""
    rows = (
        {
            "format_version": 1,
            "id": item.id,
            "task": item.task,
            "prompt": item.prompt,
            **({"file": item.media} if item.media else {}),
            "scores": dict(zip(evidence.models, scores, strict=True)),
            "output_chars": dict(zip(evidence.models, lengths, strict=True)),
        }
        for item, scores, lengths in zip(
            evidence.items, evidence.scores.tolist(), evidence.output_chars.tolist(), strict=True
        )
    )
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _by_model(row: Row, role: str, parse: Callable[[object], float]) -> Iterator[tuple[str, float]]:
    values = row.nested(role)
    if values is None or values == "":
        return
    if not isinstance(values, dict):
        raise row.fault(f'{role} must be an object, as in {{"model-name": 1}}')
    for name, value in values.items():
        if not str(name).strip():
            raise row.fault(f"{role} has a model with no name")
        try:
            yield name, parse(value)
        except ValueError as error:
            raise row.fault(f"{role} of {name}: {error}") from error


def read_long(rows: Iterable[Row], tally: Tally, path: Path) -> None:
    rows = list(rows)
    sole_model = "" if rows[0].has(*MODEL) else _sole_model(rows, path)
    # A bare `id` that never repeats numbers the rows, and then only the prompt names the item.
    ids_repeat = len({row.text("id") for row in rows}) < len(rows)
    one_model = len({row.text(*MODEL) for row in rows}) == 1
    for row in rows:
        if not row.has(*SCORE):
            raise row.lacks("score")
        model = tally.model(sole_model or row.required(*MODEL))
        prompt, task = prompt_of(row), row.text(*TASK)
        id = row.id(*ITEM_ID) or row.id("id")
        if id and (row.has(*ITEM_ID) or ids_repeat or one_model or not prompt):
            item = tally.item(id, prompt, task)
        else:
            item = tally.item_asking(prompt or row.required(*PROMPT), task=task)
        _annotate(row, item, tally)
        length = row.parse(as_amount, "output_chars")
        if math.isnan(length):
            length = output_chars_of(row, *OUTPUT)
        tally.scores.add(item, model, row.parse(as_score, *SCORE))
        tally.output_chars.add(item, model, length)
        tally.costs.add(item, model, row.parse(as_amount, "cost", "total_cost"))


def _sole_model(rows: Sequence[Row], path: Path) -> str:
    """A file with no model column is one model's, unless it scores some item twice."""
    if len({row.id(*ITEM_ID) or prompt_of(row) or row.id("id") for row in rows}) < len(rows):
        raise rows[0].lacks("model")
    name = as_text(Path(path.name.removesuffix(".gz")).stem)
    note(f"{path}: no model column, so these are the scores of one model, {name!r}")
    return name
