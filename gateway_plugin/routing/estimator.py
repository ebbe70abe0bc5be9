"""Predicts each model's quality and output length on one prompt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gateway_plugin.routing.model import RouterModel


class Estimate(NamedTuple):
    """The predictions for one prompt. The lists follow the pool's order."""

    quality: list[float]
    output_tokens: list[float]
    evidence: list[float]
    mixture: tuple[float, ...]
    familiar: bool


class Estimator:
    """The arithmetic of `Clusters`, for one prompt and one pool.

    At this size a numpy call costs more than its arithmetic, so there are as few as can be.
    """

    def __init__(self, model: RouterModel, columns: list[int], overall: list[float]) -> None:
        """`overall` is each model's mean quality: all that is known on an unfamiliar prompt."""
        clusters = model.clusters
        self._encode, self._centre = model.encoder.encode, clusters.centre
        self._size, self._pool = len(clusters.shares), len(columns)
        # Only the start of an encoding says what the text is about; the other rows are zeros.
        self._subject_size = model.encoder.subject_size
        self._subjects = np.ascontiguousarray(clusters.subjects[: self._subject_size].T)
        self._familiar_from = clusters.familiar_from.item()
        self._by_feature = np.hstack([clusters.gate, clusters.slopes[:, columns]])
        self._bias = clusters.gate_bias.astype(np.float64)
        tables = (clusters.quality, clusters.output_tokens, clusters.evidence)
        self._by_cluster = np.hstack([table[:, columns] for table in tables], dtype=np.float64)
        self._ones = np.ones(self._size)
        self._strengths = clusters.strengths[:, columns]
        self._probe_weight = clusters.probe_weight.item()
        self._unfamiliar = Estimate(
            overall,
            (clusters.shares @ clusters.output_tokens[:, columns]).tolist(),
            [0.0] * self._pool,
            tuple(clusters.shares.tolist()),
            familiar=False,
        )

    def estimate(self, text: str, probe: Sequence[tuple[int, int]] = ()) -> Estimate:
        """Predict for `text`. `probe` has the indices of each comparison's winner and loser."""
        encoding = self._encode(text)
        similarity = self._subjects.dot(encoding[: self._subject_size])
        # With `max()` in place of this, a routing decision is 5% slower.
        if similarity.item(similarity.argmax()) < self._familiar_from:
            return self._unfamiliar

        size, pool = self._size, self._pool
        features = encoding - self._centre
        features *= (float(features.dot(features)) + 1e-12) ** -0.5
        projected = features.dot(self._by_feature)
        logits = projected[:size] + self._bias
        for winner, loser in probe:
            loser_lead = self._strengths[:, loser] - self._strengths[:, winner]
            logits -= self._probe_weight / len(probe) * np.logaddexp(0, loser_lead)
        # Unit features bound the logits, far below where a float64 exponential overflows.
        mixture = np.exp(logits)
        mixture /= mixture.dot(self._ones)  # with `sum()`, a decision is 4% slower
        expected = mixture.dot(self._by_cluster).tolist()
        quality = [
            min(max(mean + slope, 0.0), 1.0)
            for mean, slope in zip(expected, projected[size:].tolist(), strict=False)
        ]
        tokens, evidence = expected[pool : 2 * pool], expected[2 * pool :]
        return Estimate(quality, tokens, evidence, tuple(mixture.tolist()), True)
