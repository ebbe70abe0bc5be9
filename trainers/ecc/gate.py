"""The gate, which is Assay's addition to ECC.

ECC places a training prompt with the help of its outcomes, which live traffic does not have. The
gate retrains the clusters to predict comparisons from the prompt alone, held near ECC's solution.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.model import softmax
from trainers.ecc.clustering import Clustering
from trainers.ecc.comparisons import Comparisons, win_probabilities

_STEPS = 40
_SHARPNESS = 12.0
_STRENGTH_PENALTY = 0.3
# Puts the three kinds of parameter on one scale, so that L-BFGS needs few steps.
_WEIGHT_STEP = 10.0


@dataclass(frozen=True)
class Gate:
    """A softmax from a prompt's features to its cluster mixture, and each cluster's strengths."""

    weights: Floats
    bias: Floats
    strengths: Floats

    def mixture(self, features: Floats) -> Floats:
        return softmax(features @ self.weights + self.bias)


def fit_gate(features: Floats, comparisons: Comparisons, start: Clustering, l2: float) -> Gate:
    """Fit the gate by L-BFGS. `l2` penalises the weights' distance from ECC's centroids."""
    bias = np.zeros(len(start.strengths), np.float32)
    anchor = Gate(_SHARPNESS * start.centroids, bias, start.strengths.astype(np.float32))
    ends = np.cumsum([anchor.weights.size, anchor.bias.size])

    def shifted(shift: Floats) -> Gate:
        weights, bias, strengths = np.split(shift.astype(np.float32), ends)
        return Gate(
            anchor.weights + _WEIGHT_STEP * weights.reshape(anchor.weights.shape),
            anchor.bias + bias,
            anchor.strengths + strengths.reshape(anchor.strengths.shape),
        )

    penalty = np.full(ends[1] + anchor.strengths.size, _STRENGTH_PENALTY)
    penalty[: ends[0]] = l2 * _WEIGHT_STEP**2

    def objective(shift: Floats) -> tuple[float, Floats]:
        loss, slope = log_loss(shifted(shift), features, comparisons)
        parts = [_WEIGHT_STEP * slope.weights.ravel(), slope.bias, slope.strengths.ravel()]
        return loss + float(penalty @ shift**2) / 2, np.concatenate(parts) + penalty * shift

    options = {"maxiter": _STEPS, "maxcor": 6}
    found = minimize(
        objective, np.zeros(len(penalty)), jac=True, method="L-BFGS-B", options=options
    )
    return shifted(found.x)


def log_loss(gate: Gate, features: Floats, comparisons: Comparisons) -> tuple[float, Gate]:
    """The summed log-loss of the probe-free mixture, and its gradient."""
    mixture, probability = gate.mixture(features), win_probabilities(gate.strengths)
    likelihood = comparisons.likelihood(mixture, gate.strengths)
    by_pair = comparisons.by_pair(-comparisons.weight / likelihood)
    by_mixture = mixture * (by_pair @ probability)
    by_logit = by_mixture - mixture * by_mixture.sum(axis=1, keepdims=True)
    by_lead = (by_pair.T @ mixture) * probability * (1 - probability)
    by_lead = by_lead.reshape(comparisons.models, comparisons.models, -1)
    slope = Gate(features.T @ by_logit, by_logit.sum(axis=0), (by_lead.sum(1) - by_lead.sum(0)).T)
    return -float((comparisons.weight * np.log(likelihood)).sum(dtype=np.float64)), slope
