"""Finds the concepts on which a model is below its own level, or differs from another model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy import sparse

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.profiles.gaps import Gap
from trainers.sae.artifact import Concept
from trainers.sae.scores import Activations, ratio
from trainers.sae.significance import measure_shortfalls
from trainers.sae.suite import Suite

_EXAMPLES = 5
_DIFFICULTY_BANDS = 10


class Baseline(StrEnum):
    """What is expected of a model on an item: its mean over all items, over the item's benchmark,
    or over the items that the other models find as hard."""

    OVERALL = "overall"
    BENCHMARK = "benchmark"
    PEERS = "peers"


@dataclass(frozen=True)
class Comparison:
    """Two models by concept. Scores are the model's less `other`'s, and `lead` is their mean.

    The model is `behind` or `ahead` on a concept where the difference departs from that.
    """

    other: str
    lead: float
    behind: tuple[Gap, ...]
    ahead: tuple[Gap, ...]


@dataclass(frozen=True)
class GapFinder:
    """Tests models for gaps on a suite. `activations` has a row for each of its items."""

    suite: Suite
    activations: Activations
    concepts: Sequence[Concept]
    baseline: Baseline = Baseline.OVERALL
    false_discovery_rate: float = 0.05

    def gaps(self, model: str) -> tuple[Gap, ...]:
        """The model's significant gaps, worst first."""
        return self._find(self.suite.scores_of(model), self._strata(model))

    def compare(self, model: str, other: str) -> Comparison:
        leads = self.suite.scores_of(model) - self.suite.scores_of(other)
        if np.isnan(leads).all():
            raise InvalidInput(f"{model} and {other} have no item in common")
        strata = self._strata(model, other)
        ahead = tuple(
            replace(gap, score=-gap.score, low=-gap.high, high=-gap.low, expected=-gap.expected)
            for gap in self._find(-leads, strata)
        )
        return Comparison(other, float(np.nanmean(leads)), self._find(leads, strata), ahead)

    @cached_property
    def _columns(self) -> sparse.csc_array:
        return sparse.csc_array(self.activations)

    def _strata(self, *studied: str) -> Ints:
        if self.baseline is Baseline.OVERALL:
            return np.zeros(len(self.suite.items), int)
        if self.baseline is Baseline.BENCHMARK:
            return self.suite.benchmarks
        peers = self.suite.scores[:, [model not in studied for model in self.suite.models]]
        if not peers.size:
            raise InvalidInput("--baseline peers needs the scores of some other model")
        # Centred, so that an item is not called hard because only weak models were asked it.
        edges = peers - np.nanmean(peers, 0)
        ease = ratio(np.nansum(edges, 1), np.sum(~np.isnan(edges), 1))
        cuts = np.nanquantile(ease, np.linspace(0, 1, _DIFFICULTY_BANDS + 1))
        return np.searchsorted(cuts, ease)

    def _find(self, scores: Floats, strata: Ints) -> tuple[Gap, ...]:
        found = measure_shortfalls(self.activations, scores, strata)
        gaps = []
        for concept in found.worst_first(self.false_discovery_rate).tolist():
            own = slice(*self._columns.indptr[concept : concept + 2])
            rows, weights = self._columns.indices[own], self._columns.data[own]
            lost = np.nan_to_num(weights * (found.expected[concept] - scores[rows]))
            worst = np.argsort(-lost, kind="stable")[:_EXAMPLES]
            gaps.append(
                Gap(
                    concept,
                    self.concepts[concept].label,
                    tuple(self.suite.items[row].id for row in rows[worst[lost[worst] > 0]]),
                    score=float(found.score[concept]),
                    low=float(found.low[concept]),
                    high=float(found.high[concept]),
                    expected=float(found.expected[concept]),
                    items=float(found.items[concept]),
                    q_value=float(found.q[concept]),
                    threshold=activation_threshold(weights),
                )
            )
        return tuple(gaps)


def activation_threshold(activations: Floats) -> float:
    """Half of a concept's typical strength, which is its median weighted by itself.

    Most concepts also fire faintly on prompts that have nothing to do with them.
    """
    ordered = np.sort(activations)
    return float(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)] / 2)
