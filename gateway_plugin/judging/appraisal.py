"""What the features alone say of an answer: its quality, twice over, and its honesty."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.judging.forest import Forest
from gateway_plugin.judging.views import TASKS
from gateway_plugin.numeric.arrays import Floats

APPRAISER_FILE = "features.safetensors"
BY_FOREST, BY_LINE, HONESTY = range(3)


@dataclass(frozen=True)
class Line:
    """A linear model that does not follow a feature past the range that it was fitted on."""

    least: Floats
    most: Floats
    slopes: Floats
    intercept: Floats

    def predict(self, rows: Floats) -> Floats:
        # Not a matrix product, whose rounding can depend on the number of rows.
        total: Floats = (rows.clip(self.least, self.most) * self.slopes).sum(1) + self.intercept
        return total


@dataclass(frozen=True)
class Appraiser:
    """`forests` and `lines` are by task."""

    forests: Mapping[str, Forest]
    lines: Mapping[str, Line]
    honesty: Forest

    def appraise(self, tasks: Sequence[str], features: Floats) -> Floats:
        found = np.zeros((len(tasks), 3))
        found[:, HONESTY] = self.honesty.predict(features)
        for task in set(tasks):
            rows = [at for at, other in enumerate(tasks) if other == task]
            found[rows, BY_FOREST] = self.forests[task].predict(features[rows])
            found[rows, BY_LINE] = self.lines[task].predict(features[rows])
        return found

    @classmethod
    def load(cls, artifact: Artifact) -> "Appraiser":
        tensors = artifact.tensors(APPRAISER_FILE)

        def part(name: str, kind: type[Forest | Line]) -> dict[str, NDArray[Any]]:
            return {field.name: tensors[f"{name}/{field.name}"] for field in fields(kind)}

        return cls(
            {task: Forest(**part(task, Forest)) for task in TASKS},
            {task: Line(**part(task, Line)) for task in TASKS},
            Forest(**part("honesty", Forest)),
        )

    def save(self, folder: Path) -> None:
        parts: list[tuple[str, Forest | Line]] = [
            *self.forests.items(),
            *self.lines.items(),
            ("honesty", self.honesty),
        ]
        tensors = {
            f"{name}/{field}": array
            for name, part in parts
            for field, array in asdict(part).items()
        }
        save_file(tensors, folder / APPRAISER_FILE)
