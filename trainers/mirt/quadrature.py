"""Marginal maximum likelihood on a grid of abilities (Bock and Aitkin, 1981).

A few answers leave a model's posterior wide and skewed, and a Gaussian in its place biases the
slopes. Here the integral is taken numerically, which is affordable in up to three dimensions.
"""

from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize

from gateway_plugin.numeric.arrays import Floats
from trainers.mirt.parameters import Gaussians, Parameters, flat, outer, sigmoid, with_constant
from trainers.mirt.scores import answer_counts

_SPACING = {1: 0.15, 2: 0.4, 3: 0.8}
_RADIUS = 4.8
_STOP = {"gtol": 5e-3, "ftol": 3e-7, "maxiter": 150}
_MOST_ANSWERS = 60
_FEWEST_MODELS = 100
# Just enough of a prior to keep finite an item that splits the models perfectly.
_SLOPE_PRECISION, _INTERCEPT_PRECISION = 1 / 3**2, 1 / 10**2


def suits_quadrature(scores: Floats, dimensions: int) -> bool:
    """Whether each model gave few answers, and enough models did to fix every item alone."""
    items, models = scores.shape
    return bool(
        dimensions in _SPACING
        and models >= max(_FEWEST_MODELS, 2 * items * (dimensions + 1))
        and np.median(answer_counts(scores)) <= _MOST_ANSWERS
    )


def fit_quadrature(scores: Floats, start: Gaussians) -> Parameters:
    """Maximise the marginal likelihood from the items `start`. Abilities are posterior means."""
    likelihood = _MarginalLikelihood(scores, start.mean.shape[1] - 1)
    unit = start.standard_error.ravel()

    def loss(scaled: Floats) -> tuple[float, Floats]:
        value, gradient = likelihood.loss(scaled * unit)
        return value, gradient * unit

    found = minimize(loss, start.mean.ravel() / unit, jac=True, method="L-BFGS-B", options=_STOP)
    items = (found.x * unit).reshape(start.mean.shape)
    posterior, _ = likelihood.posterior(items)
    return Parameters(
        Gaussians(items, likelihood.item_covariance(items, posterior)),
        likelihood.abilities(posterior),
    )


class _MarginalLikelihood:
    def __init__(self, scores: Floats, dimensions: int) -> None:
        axis = np.arange(-_RADIUS, _RADIUS + 1e-9, _SPACING[dimensions])
        cube = np.array(list(product(axis, repeat=dimensions)))
        self.grid = cube[np.linalg.norm(cube, axis=1) <= _RADIUS + 1e-9]
        self.nodes = with_constant(self.grid)
        density = -0.5 * np.sum(self.grid**2, axis=1)
        self.log_prior = density - np.logaddexp.reduce(density)
        self.precision = np.append(np.full(dimensions, _SLOPE_PRECISION), _INTERCEPT_PRECISION)
        # Models with the same answers share a posterior.
        patterns, self.pattern_of, self.counts = np.unique(
            np.nan_to_num(scores.T, nan=-1), axis=0, return_inverse=True, return_counts=True
        )
        self.scores, self.seen = np.maximum(patterns, 0), (patterns >= 0).astype(np.float64)

    def posterior(self, items: Floats) -> tuple[Floats, float]:
        """The posterior as patterns x nodes, and the log-likelihood of all the answers."""
        # In place, since with `logsumexp` and fresh arrays a fit takes twice as long.
        failing = np.logaddexp(0, items @ self.nodes.T)
        joint = self.scores @ items @ self.nodes.T
        joint -= self.seen @ failing
        joint += self.log_prior
        peak = joint.max(axis=1)
        joint -= peak[:, None]
        total = np.exp(joint, out=joint).sum(axis=1)
        joint /= total[:, None]
        return joint, float(self.counts @ (peak + np.log(total)))

    def loss(self, vector: Floats) -> tuple[float, Floats]:
        """The negative log posterior and its gradient, which Fisher's identity gives."""
        items = vector.reshape(-1, len(self.precision))
        posterior, log_likelihood = self.posterior(items)
        passes = (self.scores.T * self.counts) @ (posterior @ self.nodes)
        expected = (self.seen.T * self.counts) @ posterior * sigmoid(items @ self.nodes.T)
        gradient = expected @ self.nodes - passes + self.precision * items
        return 0.5 * float(np.sum(self.precision * items**2)) - log_likelihood, gradient.ravel()

    def abilities(self, posterior: Floats) -> Gaussians:
        mean = posterior @ self.grid
        second = (posterior @ flat(outer(self.grid))).reshape(*mean.shape, -1)
        return Gaussians(mean[self.pattern_of], (second - outer(mean))[self.pattern_of])

    def item_covariance(self, items: Floats, posterior: Floats) -> Floats:
        """Items' covariances, from the cross-product of models' gradients at a fixed rotation."""
        count, size = items.shape
        probabilities = sigmoid(items @ self.nodes.T)
        gradients = np.stack(
            [
                self.scores * (posterior @ node)[:, None]
                - self.seen * (posterior @ (probabilities * node).T)
                for node in self.nodes.T
            ],
            axis=2,
        ).reshape(len(posterior), -1)
        # The inverse of a sample cross-product is too large by n / (n - parameters).
        weights = self.counts / (1 - items.size / self.counts.sum())
        information = (gradients.T * weights) @ gradients + np.diag(np.tile(self.precision, count))
        for first, second in combinations(range(size - 1), 2):
            rotation = np.zeros_like(items)
            rotation[:, first], rotation[:, second] = items[:, second], -items[:, first]
            information += 1e6 * np.outer(rotation, rotation)
        covariance = np.linalg.inv(information).reshape(count, size, count, size)
        return covariance[np.arange(count), :, np.arange(count)]
