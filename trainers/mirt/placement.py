"""Abilities of new models, with the items frozen."""

import numpy as np
from scipy.optimize import minimize

from gateway_plugin.numeric.arrays import Floats
from trainers.mirt.parameters import Gaussians, sigmoid


def place_models(items: Floats, scores: Floats) -> Gaussians:
    """The posterior mode and curvature for each column of `scores`, which is items x models."""
    models, size = scores.shape[1], items.shape[1] - 1
    mean, covariance = np.empty((models, size)), np.empty((models, size, size))
    for model, answers in enumerate(scores.T):
        asked = ~np.isnan(answers)
        mean[model], covariance[model] = _place(items[asked], answers[asked])
    return Gaussians(mean, covariance)


def _place(items: Floats, answers: Floats) -> tuple[Floats, Floats]:
    slopes, intercepts = items[:, :-1], items[:, -1]

    def loss(ability: Floats) -> tuple[float, Floats]:
        logits = slopes @ ability + intercepts
        value = np.logaddexp(0, logits).sum() - answers @ logits + ability @ ability / 2
        return float(value), (sigmoid(logits) - answers) @ slopes + ability

    def curvature(ability: Floats) -> Floats:
        probability = sigmoid(slopes @ ability + intercepts)
        return (slopes.T * (probability * (1 - probability))) @ slopes + np.eye(len(ability))

    start = np.zeros(slopes.shape[1])
    mode = minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
    return mode, np.linalg.inv(curvature(mode))
