"""Models' scores and battles on items: what the readers return and the trainers take."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace

import numpy as np
import orjson

from gateway_plugin.numeric.arrays import Bools, Floats, Ints


@dataclass(frozen=True, slots=True)
class Item:
    """`prompt` and `task` are empty where the file has none. `source` is the file's name.

    `media` names the image or sound that goes with the prompt, and so tells equal prompts apart.
    `subset` is a part of the task.
    """

    id: str
    prompt: str = ""
    task: str = ""
    source: str = ""
    media: str = ""
    subset: str = ""


@dataclass(frozen=True)
class Battles:
    """Parallel arrays: on `item`, model `first` took `outcome` (1, 0.5 or 0) against `second`."""

    item: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    first: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    second: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    outcome: Floats = field(default_factory=lambda: np.zeros(0))
    weight: Floats = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.item)

    def where(self, kept: Bools) -> "Battles":
        return Battles(*(part[kept] for part in vars(self).values()))


@dataclass(frozen=True)
class Evidence:
    """`scores` (0..1) and `output_chars` are items x models, NaN where nothing was observed.

    So is `costs`, what each answer cost, where the files record that.
    """

    items: tuple[Item, ...]
    models: tuple[str, ...]
    scores: Floats
    output_chars: Floats
    battles: Battles = field(default_factory=Battles)
    costs: Floats | None = None

    @property
    def prompts(self) -> list[str]:
        return [item.prompt for item in self.items]

    @property
    def has_prompt(self) -> Bools:
        return np.array([bool(item.prompt.strip()) for item in self.items], bool)

    def take(self, rows: Ints) -> "Evidence":
        """The evidence on the items at the distinct indices `rows`, in that order."""
        place = np.full(len(self.items), -1)
        place[rows] = np.arange(len(rows))
        battles = replace(self.battles, item=place[self.battles.item])
        return Evidence(
            tuple(self.items[row] for row in rows),
            self.models,
            self.scores[rows],
            self.output_chars[rows],
            battles.where(battles.item >= 0),
            None if self.costs is None else self.costs[rows],
        )

    def of_models(self, names: Sequence[str]) -> "Evidence":
        """The evidence on these models, in that order, with the battles among them."""
        columns = [self.models.index(name) for name in names]
        place = np.full(len(self.models), -1)
        place[columns] = np.arange(len(columns))
        battles = self.battles
        battles = replace(battles, first=place[battles.first], second=place[battles.second])
        return Evidence(
            self.items,
            tuple(names),
            self.scores[:, columns],
            self.output_chars[:, columns],
            battles.where((battles.first >= 0) & (battles.second >= 0)),
            None if self.costs is None else self.costs[:, columns],
        )

    def fingerprint(self) -> str:
        """A digest of the contents, whatever files they came from."""
        names = [self.models, [(item.id, item.prompt) for item in self.items]]
        digest = hashlib.sha256(orjson.dumps(names))
        for array in (self.scores, self.output_chars, *astuple(self.battles)):
            digest.update(np.nan_to_num(array, nan=-1).astype(np.float32).tobytes())
        return digest.hexdigest()
