"""Cross-validation over cells: how well a fit predicts, and how stable it is across seeds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orthogonal_procrustes

from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.mirt.fitting import fit_mirt
from trainers.mirt.scores import answer_counts, correlations
from trainers.reports.progress import note

# Three of ten folds: each fit sees nine tenths of the cells, at under a third of the full cost.
_FOLDS, _FOLDS_USED = 10, 3
_LEAST_RELATIVE_GAIN = 0.002
_LEAST_STABILITY = 0.8


@dataclass(frozen=True)
class FitQuality:
    """How well held-out cells are predicted; NaN when there are none."""

    log_loss: float
    accuracy: float


@dataclass(frozen=True)
class Predictions:
    """Predicted `probabilities` of the held-out `scores`."""

    scores: Floats
    probabilities: Floats

    @property
    def losses(self) -> Floats:
        probabilities = np.clip(self.probabilities.astype(np.float64), 1e-6, 1 - 1e-6)
        return -(self.scores * np.log(probabilities) + (1 - self.scores) * np.log1p(-probabilities))

    @property
    def quality(self) -> FitQuality:
        if not len(self.scores):
            return FitQuality(np.nan, np.nan)
        right = np.where(self.probabilities > 0.5, self.scores, 1 - self.scores)
        return FitQuality(float(self.losses.mean()), float(right.mean()))

    def beats(self, other: "Predictions") -> bool:
        """Whether the loss is lower by two standard errors, and enough to be worth a dimension."""
        if len(self.scores) < 2:
            return False
        gains = other.losses - self.losses
        noise = 2 * gains.std(ddof=1) / np.sqrt(len(gains))
        return bool(gains.mean() > max(noise, _LEAST_RELATIVE_GAIN * other.losses.mean()))


@dataclass(frozen=True)
class FoldFits:
    """The fits of one number of dimensions. Each has its own fold and its own seed."""

    predictions: Predictions
    abilities: list[Floats]

    def stability(self, final: Floats) -> list[float]:
        """For each ability, its lowest correlation with an aligned refit."""
        aligned = [refit @ orthogonal_procrustes(refit, final)[0] for refit in self.abilities]
        refits = np.stack(aligned, axis=2)
        return [
            float(correlations(ability, refits[:, dimension]).min())
            for dimension, ability in enumerate(final.T)
        ]

    @property
    def stable(self) -> bool:
        """Whether the refits agree on each ability, without which it cannot be interpreted."""
        return min(self.stability(self.abilities[0])) >= _LEAST_STABILITY


class CrossValidation:
    """Holds out random cells of the scores, the same for every predictor."""

    def __init__(self, scores: Floats, seed: int) -> None:
        self._scores = scores.astype(np.float32)
        self._seed = seed
        folds = np.random.default_rng(seed).integers(_FOLDS, size=scores.shape, dtype=np.int8)
        self._held = [(folds == fold) & ~np.isnan(scores) for fold in range(_FOLDS_USED)]

    def trial(self, dimensions: int) -> FoldFits:
        note(f"cross-validating a {dimensions}-dimensional fit")
        probabilities, abilities = [], []
        for number, held in enumerate(self._held, 1):
            fit = fit_mirt(np.where(held, np.nan, self._scores), dimensions, self._seed + number)
            probabilities.append(fit.probabilities()[held])
            abilities.append(fit.abilities.mean)
        return FoldFits(self._predictions(probabilities), abilities)

    def benchmark_means(self, benchmarks: Iterable[Ints]) -> Predictions:
        """The baseline: each cell is predicted by its model's mean on its benchmark."""
        groups, probabilities = list(benchmarks), []
        for held in self._held:
            means = np.where(held, np.nan, self._scores)
            for rows in groups:
                seen = means[rows]
                means[rows] = (np.nansum(seen, axis=0) + 0.5) / (answer_counts(seen) + 1)
            probabilities.append(means[held])
        return self._predictions(probabilities)

    def _predictions(self, probabilities: list[Floats]) -> Predictions:
        scores = [self._scores[held] for held in self._held]
        return Predictions(np.concatenate(scores), np.concatenate(probabilities))
