"""The two-parameter logistic model: P(correct) = sigmoid(discrimination . ability + intercept)."""

from dataclasses import dataclass

import numpy as np

from gateway_plugin.numeric.arrays import Floats


@dataclass(frozen=True)
class Gaussians:
    """One normal distribution a row: `mean` is n x k, and `covariance` n x k x k."""

    mean: Floats
    covariance: Floats

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2))

    @property
    def second_moment(self) -> Floats:
        return self.covariance + outer(self.mean)

    def mapped(self, matrix: Floats) -> "Gaussians":
        """The distributions of `row @ matrix`."""
        size = matrix.shape[1]
        covariance = flat(self.covariance) @ np.kron(matrix, matrix)
        return Gaussians(self.mean @ matrix, covariance.reshape(-1, size, size))

    def with_constant(self) -> "Gaussians":
        """Each row followed by an exact 1, which an item's intercept multiplies."""
        return Gaussians(
            with_constant(self.mean), np.pad(self.covariance, [(0, 0), (0, 1), (0, 1)])
        )


@dataclass(frozen=True)
class Parameters:
    """A fitted model. A row of `items` is the item's discriminations, then its intercept."""

    items: Gaussians
    abilities: Gaussians

    @property
    def dimensions(self) -> int:
        return int(self.abilities.mean.shape[1])

    @property
    def discrimination(self) -> Floats:
        return self.items.mean[:, :-1]

    @property
    def intercept(self) -> Floats:
        return self.items.mean[:, -1]

    @property
    def difficulty(self) -> Floats:
        """How far along the item's own direction a pass is even odds; NaN if it has none."""
        length = np.linalg.norm(self.discrimination, axis=1)
        return -self.intercept / np.where(length > 0, length, np.nan)

    def probabilities(self) -> Floats:
        """Items x models: the chance of a pass, averaged over what is uncertain in both."""
        logits = Logits(self.items, self.abilities.with_constant())
        return logits.moderated(slice(None))[0]

    def rebased(self, matrix: Floats, origin: Floats | float = 0.0) -> "Parameters":
        """The same logits, with each ability replaced by `(ability - origin) @ matrix`."""
        inverse = np.eye(self.dimensions + 1)
        inverse[:-1, :-1] = np.linalg.inv(matrix).T
        inverse[:-1, -1] = origin
        centred = Gaussians(self.abilities.mean - origin, self.abilities.covariance)
        return Parameters(self.items.mapped(inverse), centred.mapped(matrix))


class Logits:
    """The products of two sets of independent Gaussian vectors, a block of rows at a time."""

    def __init__(self, rows: Gaussians, columns: Gaussians) -> None:
        self._means = rows.mean.astype(np.float32), columns.mean.T.astype(np.float32)
        self._spreads = (
            np.hstack([flat(rows.covariance), flat(outer(rows.mean))], dtype=np.float32),
            np.hstack([flat(columns.second_moment), flat(columns.covariance)], dtype=np.float32).T,
        )

    def moderated(self, block: slice) -> tuple[Floats, Floats]:
        """The expected sigmoid and its slope, by the probit approximation (MacKay, 1992)."""
        variance = self._spreads[0][block] @ self._spreads[1]
        scale = np.sqrt(1 + np.float32(np.pi / 8) * variance)
        probability = sigmoid(self._means[0][block] @ self._means[1] / scale)
        return probability, probability * (1 - probability) / scale


def sigmoid(logits: Floats) -> Floats:
    """The logistic function by way of tanh, which is twice as fast as scipy's `expit`."""
    probabilities: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return probabilities


def probabilities_at(items: Floats, abilities: Floats) -> Floats:
    """Items x abilities: the chance of a pass, taking both as exact."""
    return sigmoid(items @ with_constant(abilities).T)


def with_constant(abilities: Floats) -> Floats:
    return np.column_stack([abilities, np.ones(len(abilities))])


def outer(rows: Floats) -> Floats:
    return rows[:, :, None] * rows[:, None, :]


def flat(matrices: Floats) -> Floats:
    return matrices.reshape(len(matrices), matrices.shape[1] * matrices.shape[2])
