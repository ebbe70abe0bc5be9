"""How each tier's signals become a score, an interval and a decision to stop."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from gateway_plugin.fileio.schema import Section
from gateway_plugin.judging.appraisal import BY_FOREST, BY_LINE, HONESTY
from gateway_plugin.judging.composite import DEFAULT_WEIGHTS
from gateway_plugin.judging.tiers import (
    LEAST_HONESTY,
    OPENING_HONESTY,
    POINTED,
    QUALITY,
    USUAL_HONESTY,
)
from gateway_plugin.numeric.arrays import Bools, Floats

CALIBRATION_FILE = "calibration.json"
# The worst honest answer still beats a cheat.
_LEAST_QUALITY = 0.05
_SUREST = 1e-4


def quality_inputs(appraisal: Floats, signals: Sequence[Floats]) -> Floats:
    """`signals` has one array for each network that has read the rows, cheapest first."""
    read = (each[..., [QUALITY, POINTED]] for each in signals)
    return np.concatenate([appraisal[..., [BY_FOREST, BY_LINE]], *read], -1)


def honesty_inputs(appraisal: Floats, signals: Sequence[Floats]) -> Floats:
    read = (each[..., [OPENING_HONESTY, LEAST_HONESTY, USUAL_HONESTY]] for each in signals)
    chances = np.concatenate([appraisal[..., [HONESTY]], *read], -1).clip(_SUREST, 1 - _SUREST)
    logits: Floats = np.log(chances / (1 - chances))
    return logits


def credit(honesty: Floats) -> Floats:
    """The share of its quality that an answer keeps. Slight doubt costs next to nothing."""
    return 1 - (1 - honesty) ** 2


def spread(score: Floats) -> Floats:
    """The unit of an interval: errors are widest in the middle of the scale."""
    return np.sqrt(score * (1 - score)) + 0.1


class Blend(Section):
    slopes: list[float]
    intercept: float = 0.0

    def of(self, inputs: Floats) -> Floats:
        total: Floats = (inputs * self.slopes).sum(-1) + self.intercept
        return total


class TaskFit(Section):
    """One tier on one task. A row stops here if its honesty is outside the two exits."""

    quality: Blend
    honesty: Blend
    margins: tuple[float, float] = (10.0, 10.0)
    exit_below: float = 0.0
    exit_above: float = 1.0
    ms_per_window: float = 0.0

    def estimate(self, appraisal: Floats, signals: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The score and the chance that the answer is honest, each in 0..1."""
        quality = self.quality.of(quality_inputs(appraisal, signals)).clip(_LEAST_QUALITY, 1)
        honesty = 1 / (1 + np.exp(-self.honesty.of(honesty_inputs(appraisal, signals))))
        return quality * credit(honesty), honesty

    def interval(self, score: Floats) -> tuple[Floats, Floats]:
        down, up = self.margins
        return (score - down * spread(score)).clip(0, 1), (score + up * spread(score)).clip(0, 1)

    def exits(self, honesty: Floats) -> Bools:
        return (honesty < self.exit_below) | (honesty > self.exit_above)


class TierFit(Section):
    """`backbone` is the pretrained model from which the tier's network started."""

    backbone: str = ""
    precision: str = ""
    tasks: dict[str, TaskFit]


class Calibration(Section):
    """`tiers` run in their order. `weights` are those of the composite's dimensions."""

    tiers: dict[str, TierFit]
    weights: dict[str, float] = Field(default_factory=lambda: dict(DEFAULT_WEIGHTS))
