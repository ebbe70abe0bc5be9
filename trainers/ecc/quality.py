"""Fits each model's expected quality and output length, by cluster.

Strengths drop ties, and prompts that both models get right are where the savings are, so quality
has its own fit. Several estimates, under more and less shrinkage, are stacked on held-out prompts.
Difficulty is easy to predict and models' differences are not, so the two are weighed apart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.decision import CHARS_PER_TOKEN
from trainers.ecc.outcomes import Outcomes

_PRIOR_PROMPTS = 5.0
_PENALTIES = (3.0, 30.0)
# Unmeasured cells count as a residual of 0, so that a fit does not extrapolate onto them.
_UNMEASURED_WEIGHT = 0.25
_STACKING_PENALTY = 0.3
_DEFAULT_OUTPUT_TOKENS = 256.0


@dataclass(frozen=True)
class BaseEstimates:
    """Estimates of the form `mixture @ by_cluster + features @ by_feature`, on the first axis."""

    mean: Floats
    by_cluster: Floats
    by_feature: Floats

    def predict(self, mixture: Floats, features: Floats) -> Floats:
        """Estimates x prompts x models, each as a departure from `mean`."""
        return mixture @ self.by_cluster + features @ self.by_feature

    def combine(self, stacking: Floats) -> tuple[Floats, Floats]:
        by_cluster = self.mean + np.tensordot(stacking, self.by_cluster, 1)
        return by_cluster, np.tensordot(stacking, self.by_feature, 1)


def fit_slopes(features: Floats, outcomes: Outcomes) -> Floats:
    """The estimates that need no clusters, which every candidate clustering can share."""
    return np.concatenate([_ridge(features, *target) for target in _targets(outcomes)])


def fit_base_estimates(mixture: Floats, slopes: Floats, outcomes: Outcomes) -> BaseEstimates:
    """The estimates to stack: the first half of difficulty, and the second of the residual."""
    by_cluster, by_feature = [], []
    for (target, weights), linear in zip(_targets(outcomes), np.split(slopes, 2), strict=True):
        average = mixture.T @ (weights * target) / (mixture.T @ weights + _PRIOR_PROMPTS)
        tables = np.concatenate([average[None], _ridge(mixture, target, weights)])
        by_cluster += [tables, np.zeros((len(linear), *average.shape), np.float32)]
        by_feature += [np.zeros((len(tables), *linear.shape[1:]), np.float32), linear]
    mean = outcomes.expected.mean(axis=0) + _mean_residual(outcomes)
    return BaseEstimates(mean, np.concatenate(by_cluster), np.concatenate(by_feature))


def fit_stacking(deviations: Floats, outcomes: Outcomes) -> tuple[Floats, float]:
    """Stacking weights for held-out estimates, and the squared error left in the residual."""
    measured = (np.ones_like(outcomes.weights), outcomes.weights)
    stacking, error = [], 0.0
    for parts, (target, _), weights in zip(
        np.split(deviations, 2), _targets(outcomes), measured, strict=True
    ):
        cells = weights > 0
        root = np.sqrt(weights[cells])
        design = np.vstack([(parts[:, cells] * root).T, _STACKING_PENALTY * np.eye(len(parts))])
        found, error = nnls(design, np.pad(target[cells] * root, (0, len(parts))))
        stacking.append(found)
    return np.concatenate(stacking).astype(np.float32), error**2


def expected_residual(deviations: Floats, stacking: Floats) -> Floats:
    half = len(stacking) // 2
    return np.tensordot(stacking[half:], deviations[half:], 1)


def fit_output_tokens(mixture: Floats, output_chars: Floats) -> Floats:
    """Output length as clusters x models, shrunk toward verbosity times the cluster's length."""
    seen = ~np.isnan(output_chars)
    tokens = np.nan_to_num(output_chars) / CHARS_PER_TOKEN
    total, count = mixture.T @ tokens, mixture.T @ seen.astype(np.float32)
    usual = max(tokens[seen].mean(), 1) if seen.any() else _DEFAULT_OUTPUT_TOKENS
    prior = _PRIOR_PROMPTS * usual
    verbosity = np.ones(tokens.shape[1])
    for _ in range(10):
        length = (total.sum(axis=1) + prior) / (count @ verbosity + _PRIOR_PROMPTS)
        verbosity = (total.sum(axis=0) + prior) / (length @ count + prior)
    shrunk: Floats = (total + _PRIOR_PROMPTS * np.outer(length, verbosity)) / (
        count + _PRIOR_PROMPTS
    )
    return shrunk


def _targets(outcomes: Outcomes) -> list[tuple[Floats, Floats]]:
    """The centred difficulty and residual, each with its cells' weights."""
    weights, measured = outcomes.weights, outcomes.weights > 0
    unmeasured = _UNMEASURED_WEIGHT * measured.mean(axis=0, dtype=np.float32)
    return [
        (outcomes.expected - outcomes.expected.mean(axis=0), np.ones_like(weights)),
        (
            (outcomes.residual - _mean_residual(outcomes)) * measured,
            np.where(measured, weights, unmeasured),
        ),
    ]


def _mean_residual(outcomes: Outcomes) -> Floats:
    weights = outcomes.weights
    mean: Floats = (weights * outcomes.residual).sum(axis=0) / (weights.sum(axis=0) + 1)
    return mean


def _ridge(inputs: Floats, target: Floats, weights: Floats) -> Floats:
    """Ridge coefficients, penalties x inputs x models. Models with equal weights share a solve."""
    alike: dict[bytes, list[int]] = {}
    for model, column in enumerate(weights.T):
        alike.setdefault(column.tobytes(), []).append(model)
    size = inputs.shape[1]
    found = np.zeros((len(_PENALTIES), size, target.shape[1]), np.float32)
    for models in alike.values():
        weighted = inputs.T * weights[:, models[0]]
        gram = weighted @ inputs + np.multiply.outer(_PENALTIES, np.eye(size))
        found[..., models] = np.linalg.solve(gram, (weighted @ target[:, models])[None])
    return found
