"""Blends the feature models and the networks into a score, an interval and an early exit."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from gateway_plugin.fileio.schema import Section
from gateway_plugin.judging.composite import DEFAULT_WEIGHTS
from gateway_plugin.judging.feature_models import FOREST_QUALITY, HONESTY, LINEAR_QUALITY
from gateway_plugin.judging.tiers import HONESTY_SIGNALS, QUALITY_SIGNALS
from gateway_plugin.numeric.arrays import Bools, Floats

CASCADE_FIT_FILE = "calibration.json"
# The worst honest answer still beats a cheat.
_LEAST_QUALITY = 0.05
_EPSILON = 1e-4


def quality_inputs(predicted: Floats, signals: Sequence[Floats]) -> Floats:
    """`signals` has one array for each network that has read the rows, cheapest first."""
    read = (each[..., QUALITY_SIGNALS] for each in signals)
    return np.concatenate([predicted[..., [FOREST_QUALITY, LINEAR_QUALITY]], *read], -1)


def honesty_inputs(predicted: Floats, signals: Sequence[Floats]) -> Floats:
    read = (each[..., HONESTY_SIGNALS] for each in signals)
    chances = np.concatenate([predicted[..., [HONESTY]], *read], -1).clip(_EPSILON, 1 - _EPSILON)
    logits: Floats = np.log(chances / (1 - chances))
    return logits


def honesty_factor(honesty: Floats) -> Floats:
    """Multiplies quality into the score. It stays near 1 while cheating is unlikely."""
    return 1 - (1 - honesty) ** 2


def error_scale(score: Floats) -> Floats:
    """The unit of an interval's margins: errors are widest in the middle of the scale."""
    return np.sqrt(score * (1 - score)) + 0.1


class Blend(Section):
    """A linear combination of the feature models' and the networks' outputs."""

    slopes: list[float]
    intercept: float = 0.0

    def of(self, inputs: Floats) -> Floats:
        total: Floats = (inputs * self.slopes).sum(-1) + self.intercept
        return total


class TaskFit(Section):
    """The blends of one tier on one task. A row whose honesty is beyond an exit stops here."""

    quality: Blend
    honesty: Blend
    margins: tuple[float, float] = (10.0, 10.0)
    exit_below: float = 0.0
    exit_above: float = 1.0
    ms_per_window: float = 0.0

    def estimate(self, predicted: Floats, signals: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The score and the chance that the answer is honest, each in 0..1."""
        quality = self.quality.of(quality_inputs(predicted, signals)).clip(_LEAST_QUALITY, 1)
        honesty = 1 / (1 + np.exp(-self.honesty.of(honesty_inputs(predicted, signals))))
        return quality * honesty_factor(honesty), honesty

    def interval(self, score: Floats) -> tuple[Floats, Floats]:
        (down, up), scale = self.margins, error_scale(score)
        return (score - down * scale).clip(0, 1), (score + up * scale).clip(0, 1)

    def exits(self, honesty: Floats) -> Bools:
        return (honesty < self.exit_below) | (honesty > self.exit_above)


class TierFit(Section):
    """One tier's fit for each task. `backbone` is the pretrained model that it started from."""

    backbone: str = ""
    precision: str = ""
    tasks: dict[str, TaskFit]


class CascadeFit(Section):
    """The fits of the tiers, in running order, and the weights of the composite's dimensions."""

    tiers: dict[str, TierFit]
    weights: dict[str, float] = Field(default_factory=lambda: dict(DEFAULT_WEIGHTS))
