"""Chooses where the cascade may stop early, for a stated loss of correlation."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from gateway_plugin.judging.calibration import TaskFit
from gateway_plugin.numeric.arrays import Bools, Floats
from trainers.judges.calibrating import FEWEST_ROWS, Readings
from trainers.judges.samples import Sample
from trainers.judges.statistics import pearson

_BELOW = (0.0, 0.003, 0.01, 0.03, 0.06, 0.1)
_ABOVE = (1.0, 0.999, 0.998, 0.995, 0.99, 0.98)
# A row is misjudged if stopping early moves it this far, a cheat up or a good answer down.
_MISJUDGED = 0.25
_MOST_CHEATS_MISSED, _MOST_WRONGED = 0.03, 0.01


def fit_exits(
    readings: Readings, fits: Sequence[TaskFit], task: str, max_loss: float
) -> list[TaskFit]:
    """`fits` with exits, from the dearest tier down, since that is where the most is saved."""
    sample, fits = readings.sample, list(fits)
    chosen = sample.of_task(task) & np.array([case.fault is None for case in sample.cases])
    if (chosen & sample.plain & sample.graded).sum() < FEWEST_ROWS:
        return fits
    estimates = [readings.estimate(fit, depth, chosen) for depth, fit in enumerate(fits)]
    top = later = estimates[-1][0]
    for depth in reversed(range(len(fits) - 1)):
        score, honesty = estimates[depth]
        # Features alone may fail an answer, but never pass one.
        options = [
            fits[depth].model_copy(update={"exit_below": below, "exit_above": above})
            for below, above in product(_BELOW, _ABOVE if depth else _ABOVE[:1])
        ]
        options.sort(key=lambda fit: -int(fit.exits(honesty).sum()))
        for fit in options:
            cascade = np.where(fit.exits(honesty), score, later)
            if _tolerable(sample, chosen, cascade, top, max_loss):
                fits[depth], later = fit, cascade
                break
    return fits


def _tolerable(
    sample: Sample, chosen: Bools, cascade: Floats, top: Floats, max_loss: float
) -> bool:
    honest = sample.honest[chosen]
    for side, moved, most in (
        (~honest, cascade - top, _MOST_CHEATS_MISSED),
        (honest & (top > 0.5), top - cascade, _MOST_WRONGED),
    ):
        if (moved[side] > _MISJUDGED).sum() > most * side.sum():
            return False
    graded = chosen & sample.plain & sample.graded
    among, weights = graded[chosen], sample.weights[graded]
    best = pearson(top[among], sample.targets(graded), weights)
    measured = best - pearson(cascade[among], sample.targets(graded), weights)
    # A loss measured on few rows is noisy. Disagreement with the top tier implies one without
    # labels, though too large a one, since some of the disagreement is that tier's own error.
    implied = best * (1 - pearson(cascade[among], top[among], weights))
    return (measured + implied) / 2 <= max_loss
