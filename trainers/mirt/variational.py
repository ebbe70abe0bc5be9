"""Variational EM with a Gaussian for every item and every model.

With 30 models an item's parameters are as uncertain as a model's are with 30 items, so both sides
are integrated over. The items' prior is learned from the items, which is what lets a few models
fit many of them. A round is one Newton step for all items, then one for all models.
"""

from dataclasses import dataclass

import numpy as np

from gateway_plugin.numeric.arrays import Floats
from trainers.mirt.parameters import Gaussians, Logits, Parameters, flat

_MOST_ROUNDS = 100
_ROUNDS_TO_GROW_A_DIMENSION = 10
_CONVERGED_NATS_A_CELL = 3e-6
_LONGEST_STEP_IN_LOGITS = 1.0
# Working in blocks that fit the processor's cache takes a third off a fit's time.
_CELLS_IN_CACHE = 1 << 16
# The items' prior is Student's t, so that an item with a wrong key can leave the crowd.
_DEGREES_OF_FREEDOM = 5.0
# It starts from these variances, which count for as much as this many items.
_SLOPE_VARIANCE, _INTERCEPT_VARIANCE, _PSEUDO_ITEMS = 0.5, 2.0, 5.0
# A handful of models can be split perfectly, which would widen it without end.
_WIDEST_VARIANCE = 4.0


@dataclass(frozen=True)
class _Cells:
    """Scores with zeros in the gaps, and ones where there is a score."""

    scores: Floats
    seen: Floats

    @classmethod
    def of(cls, scores: Floats) -> "_Cells":
        scores = np.ascontiguousarray(scores, np.float32)
        return cls(np.nan_to_num(scores), (~np.isnan(scores)).astype(np.float32))


@dataclass(frozen=True)
class _Prior:
    """A normal prior. `precision` is one matrix a row, or one for all."""

    mean: Floats
    precision: Floats


def fit_variational(scores: Floats, dimensions: int, rng: np.random.Generator) -> Parameters:
    """Fit `scores`, items x models with NaN for gaps. The result's rotation is arbitrary."""
    by_item, by_model = _Cells.of(scores), _Cells.of(scores.T)
    variances = np.append(np.full(dimensions, _SLOPE_VARIANCE), _INTERCEPT_VARIANCE)
    item_prior = _Prior(np.zeros(dimensions + 1), np.diag(1 / variances))
    standard = _Prior(np.zeros(dimensions), np.eye(dimensions))
    fit = _start(by_item, dimensions, rng)
    observed, gains = max(1.0, float(by_item.seen.sum())), []
    for _ in range(_MOST_ROUNDS):
        models = fit.abilities.with_constant()
        items, gain = _newton_step(by_item, fit.items, models, item_prior)
        abilities, _ = _newton_step(by_model, models, items, standard)
        fit = _standardised(Parameters(items, abilities))
        item_prior = _learned_prior(fit.items, item_prior, variances)
        gains.append(gain / observed)
        if _converged(gains, dimensions):
            break
    return fit


def _converged(gains: list[float], dimensions: int) -> bool:
    """Whether gains are tiny, or level because the prior and the rescaling undo each other."""
    level = max(gains[-4:]) < 1.05 * min(gains[-4:])
    grown = len(gains) >= _ROUNDS_TO_GROW_A_DIMENSION * dimensions
    return (level and grown) or gains[-1] < _CONVERGED_NATS_A_CELL


def _start(cells: _Cells, dimensions: int, rng: np.random.Generator) -> Parameters:
    """Random abilities, turned towards the scores' main directions by two power iterations."""
    rates = (cells.scores.sum(axis=1) + 0.5) / (cells.seen.sum(axis=1) + 1)
    residuals = cells.scores - rates[:, None] * cells.seen
    items, models = residuals.shape
    directions: Floats = rng.standard_normal((models, dimensions))
    for _ in range(2):
        directions = np.linalg.qr(residuals.T @ (residuals @ directions.astype(np.float32)))[0]
    mean = np.column_stack([np.zeros((items, dimensions)), np.log(rates / (1 - rates))])
    return Parameters(_exact(mean), _exact(directions.astype(np.float64) * models**0.5))


def _exact(mean: Floats) -> Gaussians:
    return Gaussians(mean, np.zeros((*mean.shape, mean.shape[1])))


def _newton_step(
    cells: _Cells, rows: Gaussians, columns: Gaussians, prior: _Prior
) -> tuple[Gaussians, float]:
    """Improve each row given the columns, and say by about how many nats in all.

    Only the coordinates that `prior` covers are free.
    """
    count, size = rows.mean.shape
    logits = Logits(rows, columns)
    means = columns.mean.astype(np.float32)
    moments = np.hstack([flat(columns.second_moment), flat(columns.covariance)], dtype=np.float32)
    gradient, sums = np.empty((count, size)), np.empty((count, moments.shape[1]))
    height = max(8, _CELLS_IN_CACHE // len(means))
    for block in (slice(top, top + height) for top in range(0, count, height)):
        probability, slope = logits.moderated(block)
        gradient[block] = (cells.scores[block] - probability * cells.seen[block]) @ means
        sums[block] = (slope * cells.seen[block]) @ moments
    information, spread = sums.reshape(count, 2, size, size).swapaxes(0, 1)
    gradient -= _times(spread, rows.mean)

    free = len(prior.mean)
    mean = rows.mean[:, :free]
    covariance = np.linalg.inv(information[:, :free, :free] + prior.precision)
    gradient = gradient[:, :free] - _times(prior.precision, mean - prior.mean)
    step = _times(covariance, gradient)
    reach = columns.second_moment.mean(axis=0)[:free, :free]
    length = np.sqrt(np.sum(step @ reach * step, axis=1, keepdims=True))
    step /= np.maximum(1, length / _LONGEST_STEP_IN_LOGITS)
    # A wide row has little information, and then a narrow one much: averaging stops the swing.
    covariance = (covariance + rows.covariance[:, :free, :free]) / 2
    return Gaussians(mean + step, covariance), float(np.sum(step * gradient)) / 2


def _times(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = np.einsum("...ij,...j->...i", matrices, vectors)
    return products


def _standardised(fit: Parameters) -> Parameters:
    """Rescale the population to N(0, I) at once; the prior alone would take thousands of rounds."""
    centre = fit.abilities.mean.mean(axis=0)
    values, vectors = np.linalg.eigh(fit.abilities.second_moment.mean(0) - np.outer(centre, centre))
    return fit.rebased(vectors / np.sqrt(values) @ vectors.T, centre)


def _learned_prior(items: Gaussians, last: _Prior, variances: Floats) -> _Prior:
    """One EM step for the t distribution: each item gets a weight that falls with its distance."""
    count, size = items.mean.shape
    scatter = flat(Gaussians(items.mean - last.mean, items.covariance).second_moment)
    shared = last.precision.reshape(-1, size * size).mean(axis=0)
    weights = (_DEGREES_OF_FREEDOM + size) / (_DEGREES_OF_FREEDOM + scatter @ shared)
    weights /= weights.mean()
    total = (weights @ scatter).reshape(size, size) + _PSEUDO_ITEMS * np.diag(variances)
    values, vectors = np.linalg.eigh(total / (count + _PSEUDO_ITEMS))
    precision = vectors / np.minimum(values, _WIDEST_VARIANCE) @ vectors.T
    return _Prior(weights @ items.mean / (count + 1), weights[:, None, None] * precision)
