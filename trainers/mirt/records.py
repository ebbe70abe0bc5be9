"""A bank as plain records, for JSON and for tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from trainers.mirt.bank import ItemBank
from trainers.mirt.scores import answer_counts, constant_columns, mean_scores

Record = dict[str, Any]


def item_records(bank: ItemBank) -> list[Record]:
    errors = bank.fit.items.standard_error
    return _records(
        id=[item.id for item in bank.items],
        benchmark=[item.benchmark for item in bank.items],
        discrimination=bank.fit.discrimination,
        intercept=bank.fit.intercept,
        difficulty=bank.fit.difficulty,
        discrimination_standard_error=errors[:, :-1],
        intercept_standard_error=errors[:, -1],
        answers=answer_counts(bank.scores.T),
        mean_score=mean_scores(bank.scores.T),
        constant=bank.constant_items,
    )


def model_records(bank: ItemBank) -> list[Record]:
    return _records(
        model=bank.models,
        ability=bank.fit.abilities.mean,
        standard_error=bank.fit.abilities.standard_error,
        answers=answer_counts(bank.scores),
        mean_score=mean_scores(bank.scores),
        constant=constant_columns(bank.scores),
    )


def flatten(record: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """A record as CSV cells: a number for each ability gets a column each, and NaN is blank."""
    for name, value in record.items():
        if not isinstance(value, list):
            yield name, "" if value != value else value
        elif all(isinstance(one, str) for one in value):
            yield name, " ".join(value)
        else:
            yield from flatten({f"{name}_{number}": one for number, one in enumerate(value, 1)})


def _records(**columns: Sequence[str] | np.ndarray[Any, Any]) -> list[Record]:
    lists = (one.tolist() if isinstance(one, np.ndarray) else one for one in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
