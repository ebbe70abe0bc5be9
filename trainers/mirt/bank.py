"""A fitted item bank: items, models, the scores between them, and their parameters."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import orjson
from safetensors.numpy import save_file

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.numeric.arrays import Bools, Floats, Ints
from gateway_plugin.profiles.abilities import Abilities
from trainers.mirt.parameters import Gaussians, Parameters
from trainers.mirt.scores import constant_columns
from trainers.readers.evidence import Item

_ITEMS = "items.json"
_TENSORS = "fit.safetensors"


@dataclass(frozen=True, slots=True)
class BankItem:
    """An item, and the benchmark that it belongs to."""

    id: str
    benchmark: str
    subset: str = ""
    prompt: str = ""

    @classmethod
    def of(cls, item: Item) -> "BankItem":
        """With no task, the benchmark is the start of an id such as `arc/660`, or the file."""
        prefix, slash, _ = item.id.partition("/")
        benchmark = item.task or (slash and prefix) or item.source.partition(".")[0]
        return cls(item.id, benchmark, item.subset, item.prompt)


@dataclass(frozen=True)
class ItemBank:
    """The contents of a `mirt` artifact. `scores` is items x models, with NaN for gaps."""

    items: tuple[BankItem, ...]
    models: tuple[str, ...]
    scores: Floats
    fit: Parameters

    @property
    def ability_names(self) -> list[str]:
        return [f"ability_{number + 1}" for number in range(self.fit.dimensions)]

    @cached_property
    def benchmarks(self) -> dict[str, Ints]:
        return rows_by_name(item.benchmark for item in self.items)

    @cached_property
    def constant_items(self) -> Bools:
        return constant_columns(self.scores.T)

    def direction(self, rows: Ints) -> Floats:
        """The unit vector among the abilities that these items measure together, or zeros."""
        total: Floats = self.fit.discrimination[rows].sum(axis=0)
        return total / (float(np.linalg.norm(total)) or 1.0)

    def rows_of(self, asked: Iterable[tuple[str, str]]) -> Ints:
        """The row of each `(id, prompt)`, or -1.

        A known prompt outranks an id, since an item that came with no id is named by its position.
        """
        by_id = {item.id: row for row, item in enumerate(self.items)}
        by_prompt = {item.prompt: row for row, item in enumerate(self.items) if item.prompt}

        def find(id: str, prompt: str) -> int:
            row = by_id.get(id, -1)
            if row >= 0 and self.items[row].prompt == prompt:
                return row
            return by_prompt.get(prompt, row)

        return np.array([find(id, prompt) for id, prompt in asked], np.int64)

    def write(self, folder: Path) -> None:
        """Save all but the models' names, which the served abilities hold."""
        (folder / _ITEMS).write_bytes(orjson.dumps(self.items))
        tensors = {
            "scores": self.scores.astype(np.float32),
            "items.mean": self.fit.items.mean,
            "items.covariance": self.fit.items.covariance,
            "abilities.mean": self.fit.abilities.mean,
            "abilities.covariance": self.fit.abilities.covariance,
        }
        contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
        save_file(contiguous, folder / _TENSORS)

    @classmethod
    def load(cls, artifact: Artifact) -> "ItemBank":
        tensors = artifact.tensors(_TENSORS)
        return cls(
            tuple(BankItem(**fields) for fields in artifact.json(_ITEMS)),
            tuple(Abilities.load(artifact).models),
            tensors["scores"],
            Parameters(
                Gaussians(tensors["items.mean"], tensors["items.covariance"]),
                Gaussians(tensors["abilities.mean"], tensors["abilities.covariance"]),
            ),
        )


def rows_by_name(names: Iterable[str]) -> dict[str, Ints]:
    """Where each name occurs, in order of first appearance."""
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[name].append(row)
    return {name: np.array(found) for name, found in rows.items()}
