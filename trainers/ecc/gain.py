"""How well clusters predict held-out comparisons, against one Bradley-Terry fit for all prompts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.model import softmax
from trainers.ecc.comparisons import Comparisons

_CONTRASTS = (0.25, 0.5, 0.75, 0.9, 1.0)
_PROBE_WEIGHTS = (1.0, 2.0, 4.0, 8.0)


@dataclass(frozen=True)
class Predictions:
    """A fit's predictions on held-out prompts. `overall` has the strengths without clusters."""

    mixture: Floats
    strengths: Floats
    overall: Floats
    comparisons: Comparisons
    probe: Comparisons
    unprobed: Comparisons

    def losses(self, contrast: float = 1.0) -> Floats:
        return self.comparisons.losses(self.mixture, shrink(self.strengths, self.overall, contrast))

    def probed_losses(self, weight: float, contrast: float = 1.0) -> Floats:
        """Each prompt's log-loss after one comparison is revealed, which is left out of it."""
        strengths = shrink(self.strengths, self.overall, contrast)
        prior = np.log(np.maximum(self.mixture, 1e-30))
        mixture = softmax(prior + weight * self.probe.log_likelihood(strengths))
        return self.unprobed.losses(mixture, strengths)


def shrink(strengths: Floats, overall: Floats, contrast: float) -> Floats:
    """Shrink clusters' strengths toward the overall ones, which they equal at a `contrast` of 0."""
    return overall + contrast * (strengths - overall)


def choose_contrast(predictions: Sequence[Predictions]) -> float:
    """The contrast of least held-out loss, or 0 if it gains under two standard errors."""
    flat = np.concatenate([prediction.losses(0) for prediction in predictions])
    saved = {
        contrast: flat - np.concatenate([prediction.losses(contrast) for prediction in predictions])
        for contrast in _CONTRASTS
    }
    best = max(saved, key=lambda contrast: saved[contrast].sum())
    return best if saved[best].mean() > 2 * saved[best].std() / np.sqrt(len(flat)) else 0.0


def choose_probe_weight(predictions: Sequence[Predictions], contrast: float) -> float:
    def loss(weight: float) -> float:
        return sum(float(each.probed_losses(weight, contrast).sum()) for each in predictions)

    return min(_PROBE_WEIGHTS, key=loss)


def gain(losses: Floats, flat: Floats) -> float:
    """The share of the `flat` log-loss that is saved; NaN where there was nothing to predict."""
    return 1 - float(losses.sum() / flat.sum()) if flat.any() else np.nan
