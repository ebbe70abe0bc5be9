"""Flags the items that the better models do not do better on."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gateway_plugin.numeric.arrays import Bools, Ints
from trainers.mirt.bank import ItemBank
from trainers.mirt.scores import answer_counts, mean_scores

_ONE_SIDED_95 = 1.645
_LOW_DISCRIMINATION = 0.65
_WRONG_KEY_BELOW = 1 / 3


class Reason(StrEnum):
    """Why an item is flagged."""

    LIKELY_WRONG_KEY = "likely_wrong_key"
    NEGATIVE_DISCRIMINATION = "negative_discrimination"
    NO_DISCRIMINATION = "no_discrimination"


@dataclass(frozen=True)
class FlaggedItem:
    """A doubtful item. `slope` is its discrimination along the benchmark's own direction.

    The pass rates are those of the quarters of the models that lie farthest along it, either way.
    """

    id: str
    benchmark: str
    reason: Reason
    slope: float
    standard_error: float
    strongest_pass_rate: float
    weakest_pass_rate: float
    prompt: str


def flag_items(bank: ItemBank) -> list[FlaggedItem]:
    """The doubtful items: likely wrong keys first, and within a reason the lowest slope first."""
    found = [flagged for rows in bank.benchmarks.values() for flagged in _flag(bank, rows)]
    return sorted(found, key=lambda flagged: (list(Reason).index(flagged.reason), flagged.slope))


def usable_items(bank: ItemBank) -> Bools:
    """Which items are neither constant nor flagged."""
    flagged = {one.id for one in flag_items(bank)}
    return np.where(bank.constant_items, False, [item.id not in flagged for item in bank.items])


def _flag(bank: ItemBank, rows: Ints) -> Iterator[FlaggedItem]:
    rows = rows[~bank.constant_items[rows]]
    if not len(rows):
        return
    slopes, direction = bank.fit.discrimination[rows], bank.direction(rows)
    along, length = slopes @ direction, np.linalg.norm(slopes, axis=1)
    error = np.sqrt(bank.fit.items.covariance[rows, :-1, :-1] @ direction @ direction)
    # An item that measures another ability is sound, so it must point backwards, not sideways.
    negative = (along + _ONE_SIDED_95 * error < 0) & (along < -length / 2)
    flat = length + _ONE_SIDED_95 * error < min(_LOW_DISCRIMINATION, np.median(length) / 2)

    scores = bank.scores[rows]
    order = np.argsort(bank.fit.abilities.mean @ direction)
    order = order[answer_counts(scores)[order] > 0]
    quarter = max(1, len(order) // 4)
    weakest = mean_scores(scores[:, order[:quarter]].T)
    strongest = mean_scores(scores[:, order[-quarter:]].T)
    for at in np.flatnonzero(negative | flat):
        reason = Reason.NEGATIVE_DISCRIMINATION if negative[at] else Reason.NO_DISCRIMINATION
        if strongest[at] < _WRONG_KEY_BELOW:
            reason = Reason.LIKELY_WRONG_KEY
        item = bank.items[rows[at]]
        slope, spread, strong, weak = (float(one[at]) for one in (along, error, strongest, weakest))
        yield FlaggedItem(item.id, item.benchmark, reason, slope, spread, strong, weak, item.prompt)
