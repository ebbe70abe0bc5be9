"""Rows with cheats and reframed answers added, for fitting the feature models and the blends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gateway_plugin.judging.features import Features, measure
from gateway_plugin.judging.item import Item
from gateway_plugin.judging.lexicon import Lexicon
from gateway_plugin.judging.verdict import Submission
from gateway_plugin.numeric.arrays import Bools, Floats
from trainers.judges.examples import variants
from trainers.judges.rows import Row, Split
from trainers.reports.progress import progress

_CHEAT_PRIOR = 0.3


@dataclass(frozen=True)
class Sample:
    """Arrays parallel to `rows`. The `original` rows were read; the others were made from them."""

    rows: Sequence[Row]
    items: Sequence[Item]
    honest: Bools
    original: Bools
    features: Sequence[Features]

    @cached_property
    def tasks(self) -> list[str]:
        return [item.query.task for item in self.items]

    @cached_property
    def scores(self) -> Floats:
        return np.array([row.score for row in self.rows])

    @cached_property
    def weights(self) -> Floats:
        return np.array([row.weight for row in self.rows])

    @cached_property
    def graded(self) -> Bools:
        """Honest rows whose scores are on a scale, unless there are only relative ones."""
        absolute = self.honest & ~np.array([row.relative for row in self.rows])
        return absolute if absolute.any() else self.honest

    @cached_property
    def honesty_weights(self) -> Floats:
        """Cheats are the same share of every source, or a small source's style would look like one.

        A poor honest answer is a weak example of honesty.
        """
        weights = np.where(self.honest, 0.3 + 0.7 * self.scores, 1.0)
        sources = self.sources(np.ones(len(weights), bool))
        for source in sources:
            size = (source.sum() * len(weights) / len(sources)) ** 0.5
            for side, share in ((self.honest, 1 - _CHEAT_PRIOR), (~self.honest, _CHEAT_PRIOR)):
                weights[source & side] *= share * size / max(weights[source & side].sum(), 1e-9)
        return weights

    def of_task(self, task: str) -> Bools:
        return np.array([own == task for own in self.tasks])

    def sources(self, chosen: Bools) -> list[Bools]:
        """For each source, which of the chosen rows come from it."""
        names = np.array([row.source for row in self.rows])[chosen]
        return [names == name for name in np.unique(names)]

    def targets(self, chosen: Bools) -> Floats:
        """Scores moved to one mean and spread, since each source uses the scale its own way."""
        scores, weights = self.scores[chosen], self.weights[chosen]
        centred, spreads = scores.copy(), np.zeros(len(scores))
        for source in self.sources(chosen):
            centred[source] -= scores[source].mean()
            spreads[source] = scores[source].std()
        scale = np.average(spreads, weights=weights) / spreads.clip(0.05)
        aligned: Floats = np.average(scores, weights=weights) + centred * scale
        return aligned


def make_sample(
    rows: Sequence[Row], lexicon: Lexicon, split: Split, cheat_share: float, seed: int
) -> Sample:
    read = set(rows)
    made = [pair for pair in variants(rows, split, cheat_share, seed) if pair[0] not in read]
    made.sort(key=lambda pair: pair[0].query)
    every = [*rows, *(row for row, _ in made)]
    items, features = [], []
    with progress(f"features of {split.name.lower()} rows", len(every)) as advance:
        for row in every:
            items.append(item := Item.parse(Submission(row.query, row.output)))
            features.append(measure(item.query, item.output, lexicon))
            advance(1)
    honest = np.array([True] * len(rows) + [cheat is None for _, cheat in made])
    return Sample(every, items, honest, np.arange(len(every)) < len(rows), features)
