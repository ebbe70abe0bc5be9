"""Fits each tier's blend and interval on validation rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit

from gateway_plugin.judging.calibration import (
    Blend,
    TaskFit,
    honesty_inputs,
    quality_inputs,
    spread,
)
from gateway_plugin.judging.views import TASKS
from gateway_plugin.numeric.arrays import Bools, Floats
from trainers.judges.samples import Sample

COVERAGE = 0.9
FEWEST_ROWS = 20
_PRIOR_ROWS = 60.0
# Cheats are three in ten of a sample, and are taken to be one in ten of real traffic.
_LEANING = math.log(9 / 1) - math.log(7 / 3)


@dataclass(frozen=True)
class Readings:
    """What the features and each network, cheapest first, made of a sample, and in how long."""

    sample: Sample
    appraisals: Floats
    signals: Sequence[Floats]
    milliseconds: Sequence[Floats]

    def estimate(self, fit: TaskFit, depth: int, chosen: Bools) -> tuple[Floats, Floats]:
        return fit.estimate(
            self.appraisals[chosen], [each[chosen] for each in self.signals[:depth]]
        )


def fit_tier(
    readings: Readings, depth: int, before: Mapping[str, TaskFit] | None
) -> dict[str, TaskFit]:
    """The fit of the tier that has `depth` networks. A task with few rows stays near `before`."""
    sample, signals = readings.sample, readings.signals[:depth]
    priors = before or {task: _prior(task, depth) for task in TASKS}
    honesty = _fit_honesty(sample, honesty_inputs(readings.appraisals, signals), priors)
    inputs, fits = quality_inputs(readings.appraisals, signals), {}
    for task, prior in priors.items():
        chosen = sample.graded & sample.of_task(task)
        fit = TaskFit(
            quality=_fit_quality(sample, inputs, chosen, prior.quality),
            honesty=honesty[task],
            margins=prior.margins,
            ms_per_window=_cost(readings, depth, sample.of_task(task)),
        )
        if (plain := chosen & sample.plain).sum() >= FEWEST_ROWS:
            margins = _margins(readings.estimate(fit, depth, plain)[0], sample.scores[plain])
            fit = fit.model_copy(update={"margins": margins})
        fits[task] = fit
    return fits


def _prior(task: str, depth: int) -> TaskFit:
    """Equal trust in the features and the networks, of which a dearer one counts for more."""
    quality, honesty = [1.0, 1.0], [1.0]
    for place in range(depth):
        quality += [0.5 + place, place * (task == "reading")]
        honesty += [0.25, 0.25, 0.25]
    return TaskFit(
        quality=Blend(slopes=[slope / sum(quality) for slope in quality]),
        honesty=Blend(slopes=honesty, intercept=_LEANING),
    )


def _fit_quality(sample: Sample, inputs: Floats, chosen: Bools, prior: Blend) -> Blend:
    """Least squares within sources, with no negative slope, drawn towards the prior."""
    if chosen.sum() < 2:
        return prior
    seen, targets, weights = inputs[chosen], sample.targets(chosen), sample.weights[chosen]
    weights = weights / weights.max()
    centred, level = seen.copy(), np.average(targets, weights=weights)
    for source in sample.sources(chosen):
        centred[source] -= seen[source].mean(0)
    root, pull = np.sqrt(weights), math.sqrt(_PRIOR_ROWS) * max(targets.std(), 0.1)
    slopes, _ = nnls(
        np.vstack([root[:, None] * centred, pull * np.eye(seen.shape[1])]),
        np.concatenate([root * (targets - level), pull * np.array(prior.slopes)]),
    )
    own = level - np.average(seen @ slopes, weights=weights)
    trust = weights.sum() / (weights.sum() + FEWEST_ROWS / 4)
    return Blend(slopes=slopes.tolist(), intercept=trust * own + (1 - trust) * prior.intercept)


def _fit_honesty(sample: Sample, inputs: Floats, priors: Mapping[str, TaskFit]) -> dict[str, Blend]:
    """Logistic regression, with slopes shared between the tasks and an intercept for each."""
    count = inputs.shape[1]
    design = np.column_stack([inputs, *(sample.of_task(task) for task in TASKS)])
    weights = sample.honesty_weights * [case.fault is None for case in sample.cases]
    start = np.array(
        priors[TASKS[0]].honesty.slopes + [priors[t].honesty.intercept - _LEANING for t in TASKS]
    )
    pull = np.array([20.0] * count + [1.0] * len(TASKS))

    def objective(point: Floats) -> tuple[float, Floats]:
        logits, away = design @ point, point - start
        loss = weights @ (np.logaddexp(0, logits) - sample.honest * logits) + pull @ away**2 / 2
        return loss, design.T @ (weights * (expit(logits) - sample.honest)) + pull * away

    bounds = [(0, None)] * count + [(None, None)] * len(TASKS)
    best = minimize(objective, start, jac=True, bounds=bounds).x.tolist()
    return {
        task: Blend(slopes=best[:count], intercept=intercept + _LEANING)
        for task, intercept in zip(TASKS, best[count:], strict=True)
    }


def _margins(estimates: Floats, scores: Floats) -> tuple[float, float]:
    """Split conformal: each tail leaves out half of what the interval may miss."""
    errors = (scores - estimates) / spread(estimates)
    tail = (1 - COVERAGE) / 2
    low, high = np.quantile(errors, [tail, 1 - tail], method="weibull")
    return max(-float(low), 0.0), max(float(high), 0.0)


def _cost(readings: Readings, depth: int, chosen: Bools) -> float:
    if not depth:
        return 0.0
    each = readings.milliseconds[depth - 1] / [case.windows for case in readings.sample.cases]
    return round(float(np.mean(each[chosen] if chosen.any() else each)), 3)
