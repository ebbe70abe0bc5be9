"""Tables of scores: a row an item and a column a model, or the other way round."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from itertools import chain

import numpy as np

from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.delimited import column_key
from gateway_plugin.numeric.arrays import Floats
from trainers.readers.cells import (
    ITEM_ID,
    MODEL,
    PROMPT,
    TASK,
    amount_of,
    as_score,
    output_chars_of,
    prompt_of,
)
from trainers.readers.outcomes import row_item
from trainers.readers.rows import Row, as_id, as_number, as_text, listed
from trainers.readers.tally import Tally
from trainers.reports.progress import note

# What pandas, R and spreadsheets call a column of row labels.
_INDEX = ("", "unnamed:_0", "_index_level_0_", "index", "#", "name")
_ITEM_DETAILS = ("answer", "target", "label", "reference", "choices", "context", "file", "turn")
_NOT_SCORES = ("id", *_INDEX, *ITEM_ID, *PROMPT, *TASK, *MODEL, *_ITEM_DETAILS)
# Numbers that often lie between 0 and 1, and are no model's scores.
_OTHER_MEASURE = re.compile(
    r"total|sum|mean|average|weight|difficulty|temperature|(.*_)?(cost|latency|tokens|chars)"
)
_ITEM_NAME = re.compile(r"(item|question|prompt|problem|i|q)[\W_]*\d+|\w+/\d+", re.IGNORECASE)
_MODEL_NAME = re.compile(
    r"^(m|s|subject|person|examinee)[\W_]*\d+$|model|gpt|llama|claude|gemini|gemma|mi[sx]tral|qwen",
    re.IGNORECASE,
)
_NO_SCORE = -1.0
_REMEMBERED_SPELLINGS = 1000


class Orientation(StrEnum):
    """What each row of a wide table is."""

    ITEMS = "items"
    MODELS = "models"


def read_wide(first: Row, rest: Iterable[Row], tally: Tally, rows: Orientation | None) -> None:
    """A table of items with no scores adds their prompts and tasks to other files' results."""
    label = _label(first)
    by_model = (rows or _orientation(first, label)) is Orientation.MODELS
    filled = (row for row in chain([first], rest) if not _only_gaps(row))
    if by_model:
        _read_models(filled, label, tally)
    else:
        _read_items(filled, label, tally, certain=rows is not None)


def flattened(rows: Iterable[Row]) -> Iterator[Row]:
    """A model's object of scores by item, as a row of a wide table."""
    for row in rows:
        if not isinstance(scores := row.nested("scores", "responses"), dict):
            raise row.fault('scores must be an object, as in {"item-id": 1}')
        yield Row(row.where, {**scores, "": row.required(*MODEL, "id")}, {"model": ""})


class _Grid:
    """The cells that may be scores. A column counts once any of its cells is one."""

    def __init__(self, label: str | None) -> None:
        self._label = label
        self._places: dict[str, int] = {}
        self._rows: list[tuple[list[int], Floats]] = []
        self._faults: dict[str, InvalidInput] = {}
        self._numeric: set[str] = set()
        self._parsed: dict[object, float] = {}
        self._columns: object = None

    @property
    def has_text(self) -> bool:
        return bool(self._faults)

    def add(self, row: Row) -> None:
        if row.columns is not self._columns:
            self._columns = row.columns
            skipped = {row.column(role) for role in _NOT_SCORES} | {self._label}
            names = [name for name in row.cells if name not in skipped and "|" not in name]
            for name in names:
                self._places.setdefault(name, len(self._places))
            self._names = [name for name in names if not _OTHER_MEASURE.fullmatch(column_key(name))]
            self._at = [self._places[name] for name in self._names]
        try:
            scores = [self._parsed[row.cells[name]] for name in self._names]
        except (KeyError, TypeError):
            scores = [self._parse(row, name) for name in self._names]
        self._rows.append((self._at, np.array(scores)))

    def finish(self, source: str) -> tuple[list[str], Floats]:
        """The names of the columns of scores, and rows x columns."""
        table = np.full((len(self._rows), len(self._places)), np.nan)
        for row, (places, scores) in enumerate(self._rows):
            table[row, places] = scores
        scored = np.count_nonzero(table >= 0, axis=0) > 0
        for name, fault in self._faults.items():
            if scored[self._places[name]] or name in self._numeric:
                raise fault
        if skipped := [name for name, place in self._places.items() if not scored[place]]:
            note(f"{source}: skipped the columns that hold no scores: {listed(skipped)}")
        names = [as_text(name) for name, place in self._places.items() if scored[place]]
        return names, table[:, scored]

    def _parse(self, row: Row, name: str) -> float:
        value = row.cells[name]
        try:
            score = as_score(value)
        except ValueError as error:
            advice = f"if the column holds no scores, pass --column ignore={name}"
            self._faults.setdefault(name, row.fault(f"{name}: {error}; {advice}"))
            with suppress(ValueError):
                as_number(value)
                self._numeric.add(name)
            return _NO_SCORE
        if len(self._parsed) < _REMEMBERED_SPELLINGS:
            self._parsed[value] = score
        return score


def _read_items(rows: Iterable[Row], label: str | None, tally: Tally, certain: bool) -> None:
    grid, items, details = _Grid(label), [], []
    asked = set()
    seen: Counter[str] = Counter()
    for row in rows:
        id = "" if label is None else as_id(row.cells.get(label))
        items.append(row_item(row, id, tally, seen))
        asked.add((prompt_of(row) or items[-1], as_text(row.get("file"))))
        grid.add(row)
        # RouterBench puts each model's cost and answer beside its score.
        for name in row.cells:
            model, bar, detail = name.partition("|")
            if bar and (detail := column_key(detail)) == "total_cost":
                details.append((tally.costs, items[-1], model, amount_of(row, column_key(name))))
            elif bar and detail == "model_response":
                length = output_chars_of(row, column_key(name))
                details.append((tally.output_chars, items[-1], model, length))
    names, scores = grid.finish(tally.source)
    may_be_long = len(names) == 1 or (len(names) > 1 and grid.has_text)
    if may_be_long and 2 * len(asked) <= len(items) and not certain:
        raise InvalidInput(
            f"{tally.source}: its items repeat, as in a table with a row for each score; name the "
            "columns with --column model=NAME --column score=NAME, or pass --rows items"
        )
    models = {name: tally.model(name) for name in names}
    tally.scores.add_table(items, [models[name] for name in names], scores)
    for measure, item, model, value in details:
        if (place := models.get(model.strip())) is not None:
            measure.add(item, place, value)


def _read_models(rows: Iterable[Row], label: str | None, tally: Tally) -> None:
    grid, models = _Grid(label), []
    for number, row in enumerate(rows, 1):
        name = f"row-{number}" if label is None else as_text(row.cells.get(label))
        if not name:
            raise row.fault("the row names no model")
        models.append(tally.model(name))
        grid.add(row)
    ids, scores = grid.finish(tally.source)
    if models and not ids and row.has(*MODEL):
        raise row.lacks("score")
    tally.scores.add_table([tally.item(id) for id in ids], models, scores.T)


def _only_gaps(row: Row) -> bool:
    try:
        return all(np.isnan(as_number(cell)) for cell in row.cells.values())
    except ValueError:
        return False


def _label(row: Row) -> str | None:
    """The column that names each row, if there is one."""
    if (named := row.column(*MODEL, "id", *ITEM_ID)) is not None:
        return named
    if row.has(*PROMPT):
        return None
    if (index := row.column(*_INDEX)) is not None:
        return index
    name, value = next(iter(row.cells.items()), ("", None))
    try:
        as_score(value)
    except ValueError:
        return name
    return None


def _orientation(row: Row, label: str | None) -> Orientation:
    if row.has(*MODEL):
        if row.has(*PROMPT, *ITEM_ID):
            raise row.lacks("score")
        return Orientation.MODELS
    if row.has(*PROMPT, *ITEM_ID) or (row.has("id") and row.has(*TASK)):
        return Orientation.ITEMS
    if across := _named_like([name for name in row.cells if name != label]):
        return Orientation.MODELS if across is Orientation.ITEMS else Orientation.ITEMS
    if label is not None and (down := _named_like([as_text(row.cells[label])])):
        return down
    if label is None:
        note(f"{row.where}: read with a row for each model; if they are items, pass --rows items")
        return Orientation.MODELS
    if row.has("id"):
        note(f"{row.where}: read with a row for each item; if they are models, pass --rows models")
        return Orientation.ITEMS
    raise row.fault(
        f"cannot tell what the rows are from the columns {listed(list(row.cells))}; name the "
        "prompts with --column prompt=NAME, or pass --rows items or --rows models"
    )


def _named_like(names: Sequence[str]) -> Orientation | None:
    if 2 * sum(bool(_ITEM_NAME.fullmatch(name)) for name in names) > len(names):
        return Orientation.ITEMS
    if 2 * sum(bool(_MODEL_NAME.search(name)) for name in names) >= len(names):
        return Orientation.MODELS
    return None
