"""Scores and battles as one table, with each prompt's difficulty told apart from models' skill."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gateway_plugin.numeric.arrays import Bools, Floats, Ints
from trainers.bradley_terry.solver import fit_strengths
from trainers.readers.evidence import Evidence

_ROUNDS = 25
_PROMPT_PENALTY = 0.4
_WEAK_PENALTY = 0.2
_MANY_GAPS = 0.25


@dataclass(frozen=True)
class Outcomes:
    """Scores as prompts x models, with the gaps imputed.

    `expected` follows from the model's ability and the prompt's difficulty alone. It stands in
    for the score where `weights` is 0, so that no model gains from having met easier prompts.
    `covered` says that the model was measured somewhere in the prompt's file.
    """

    scores: Floats
    expected: Floats
    weights: Floats
    covered: Bools

    @property
    def residual(self) -> Floats:
        return self.scores - self.expected

    def unbiased(self) -> Floats:
        """Scores whose means are unbiased in spite of gaps, by reweighting the residuals."""
        scale = len(self.weights) / np.maximum(self.weights.sum(axis=0), 1e-12)
        corrected: Floats = self.scores + self.residual * (self.weights * scale - 1)
        return corrected

    def take(self, rows: Ints) -> "Outcomes":
        return Outcomes(*(table[rows] for table in vars(self).values()))


def tabulate_outcomes(evidence: Evidence, weights: Floats | None = None) -> Outcomes:
    """Impute the gaps by a Rasch fit. `weights` has one a cell, such as its inverse propensity."""
    scores = observed_scores(evidence)
    seen = ~np.isnan(scores)
    weights = np.where(seen, 1.0 if weights is None else weights, 0.0)
    weights *= seen.sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-12)
    files, file_of = np.unique([item.source for item in evidence.items], return_inverse=True)
    covered = np.array([seen[file_of == file].any(axis=0) for file in range(len(files))])[file_of]
    logits, own_influence = _rasch(np.clip(np.nan_to_num(scores), 0, 1), weights, file_of)
    # A measured cell stands for the unmeasured ones only if its own score has not swayed its
    # expectation. With few gaps that matters little, and the full fit is the closer one.
    missing = 1 - seen.sum(axis=0) / np.maximum(covered.sum(axis=0), 1)
    expected = expit(logits - own_influence * np.minimum(missing / _MANY_GAPS, 1))
    scores, expected, weights = np.array([np.where(seen, scores, expected), expected, weights], "f")
    return Outcomes(scores, expected, weights, covered)


def observed_scores(evidence: Evidence) -> Floats:
    """The scores, with a win rate against an average opponent where a cell has only battles.

    A win counts for more over a strong opponent, so a single cell may lie outside 0..1.
    """
    battles, shape = evidence.battles, evidence.scores.shape
    if not len(battles):
        return evidence.scores
    item, weight = np.tile(battles.item, 2), np.tile(battles.weight, 2)
    model = np.concatenate([battles.first, battles.second])
    opponent = np.concatenate([battles.second, battles.first])
    won = np.concatenate([battles.outcome, 1 - battles.outcome])
    wins = np.zeros((shape[1], shape[1]))
    np.add.at(wins, (model, opponent), won * weight)
    strengths = fit_strengths(wins, 1.0)
    probability = expit(strengths[:, None] - strengths)
    usual = (probability.sum(axis=1) - 0.5) / (shape[1] - 1)

    total, mass = np.zeros(shape), np.zeros(shape)
    np.add.at(total, (item, model), (won - probability[model, opponent] + usual[model]) * weight)
    np.add.at(mass, (item, model), weight)
    rates = np.divide(total, mass, out=np.full(shape, np.nan), where=mass > 0)
    return np.where(np.isnan(evidence.scores), rates, evidence.scores)


def _rasch(scores: Floats, weights: Floats, file_of: Ints) -> tuple[Floats, Floats]:
    """Fit `sigmoid(ability + ease)`, with each prompt's ease held near that of its file.

    Models that two files share put the files on one scale. Without any, the penalties split the
    difference between the files and their models. Returns the logits, and the part of each that
    is due to the cell's own score.
    """
    item, model = np.nonzero(weights)
    score, weight = scores[item, model], weights[item, model]
    (items, models), files = scores.shape, file_of.max() + 1
    shared, own = np.zeros(models + files), np.zeros(items)
    penalty = np.diag(np.full(models + files, _WEAK_PENALTY))
    membership = np.eye(files)[file_of]
    for _ in range(_ROUNDS):
        probability = expit(shared[model] + shared[models + file_of[item]] + own[item])
        error, curvature = np.zeros((2, items, models))
        error[item, model] = weight * (score - probability)
        curvature[item, model] = weight * np.maximum(probability * (1 - probability), 0.05)
        # One Newton step on everything, with the prompts' own terms eliminated.
        link = np.hstack([curvature, membership * curvature.sum(axis=1, keepdims=True)])
        across = curvature.T @ membership
        hessian = np.diag(link.sum(axis=0)) + penalty
        hessian[:models, models:], hessian[models:, :models] = across, across.T
        own_curvature = curvature.sum(axis=1) + _PROMPT_PENALTY
        own_step = (error.sum(axis=1) - _PROMPT_PENALTY * own) / own_curvature
        gradient = np.concatenate([error.sum(axis=0), error.sum(axis=1) @ membership])
        slope = gradient - penalty @ shared
        step = np.linalg.solve(hessian - (link.T / own_curvature) @ link, slope - own_step @ link)
        shared += step
        own += own_step - link @ step / own_curvature
        if np.abs(step).max() < 0.01:
            break
    logits = shared[:models] + (shared[models + file_of] + own)[:, None]
    return logits, error / (own_curvature[:, None] - curvature)
