"""Penalised Bradley-Terry maximum likelihood (Bradley and Terry, 1952), for many fits at once."""

import numpy as np
from scipy.special import expit

from gateway_plugin.numeric.arrays import Floats

_MAX_STEPS = 200
_MAX_HALVINGS = 40
_TOLERANCE = 1e-7
# Within this distance the curvature changes too little for a full Newton step to overshoot.
_SAFE_STEP = 0.25


def fit_strengths(wins: Floats, penalty: float, start: Floats | None = None) -> Floats:
    """Maximise `sum(wins[i, j] * log sigmoid(t[i] - t[j])) - penalty * |t|^2 / 2` by Newton steps.

    `wins` is `[..., M, M]`, the weight of i beating j; a tie is half a win each way. The result is
    `[..., M]` and sums to zero. `penalty` may be 0 only where every model beats every other
    through some chain of wins.
    """
    wins = np.asarray(wins, np.float64)
    games = wins + wins.swapaxes(-1, -2)
    strengths = np.zeros(wins.shape[:-1])
    if start is not None:
        strengths += start - start.mean(-1, keepdims=True)
    for _ in range(_MAX_STEPS):
        step = _newton_step(wins, games, penalty, strengths)
        if np.abs(step).max(initial=0) < _TOLERANCE:
            return strengths + step
        strengths = strengths + _damped(step, wins, penalty, strengths)
    return strengths


def _newton_step(wins: Floats, games: Floats, penalty: float, strengths: Floats) -> Floats:
    probability = expit(strengths[..., :, None] - strengths[..., None, :])
    gradient = (wins - games * probability).sum(-1) - penalty * strengths
    variance = games * probability * probability.swapaxes(-1, -2)
    # The likelihood ignores a common shift. Adding a constant to the Hessian gives that direction
    # curvature, and changes no step, since the gradient sums to zero.
    hessian = 1 - variance
    np.einsum("...ii->...i", hessian)[...] += variance.sum(-1) + penalty
    return np.linalg.solve(hessian, gradient[..., None])[..., 0]


def _damped(step: Floats, wins: Floats, penalty: float, strengths: Floats) -> Floats:
    """Halve each fit's step until it lowers that fit's loss."""
    if np.abs(step).max() <= _SAFE_STEP:
        return step
    before = _loss(wins, penalty, strengths)
    for _ in range(_MAX_HALVINGS):
        worse = _loss(wins, penalty, strengths + step) > before
        worse &= np.abs(step).max(-1) > _SAFE_STEP
        if not worse.any():
            break
        step = np.where(worse[..., None], step / 2, step)
    return step


def _loss(wins: Floats, penalty: float, strengths: Floats) -> Floats:
    log_loss = np.logaddexp(0, strengths[..., None, :] - strengths[..., :, None])
    loss: Floats = (wins * log_loss).sum((-1, -2)) + penalty * (strengths**2).sum(-1) / 2
    return loss
