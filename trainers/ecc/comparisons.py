"""Pairwise comparisons, which are what ECC learns from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.bradley_terry.solver import fit_strengths
from trainers.readers.evidence import Evidence

PUBLISHED_PAIRS = 7
STRENGTH_PENALTY = 1.0
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Comparisons:
    """Parallel arrays: on prompt `item`, `winner` beat `loser`. A prompt's weights sum to 1."""

    item: Ints
    winner: Ints
    loser: Ints
    weight: Floats
    items: int
    models: int

    @classmethod
    def sample(cls, evidence: Evidence, most: int, rng: np.random.Generator) -> Self:
        """Every battle, a tie as half a win each way, and `most` pairs of unequal scores."""
        battles = evidence.battles
        item, winner, loser = _unequal_pairs(evidence.scores, most, rng)
        won, lost = battles.outcome * battles.weight, (1 - battles.outcome) * battles.weight
        weight = np.concatenate([np.ones(len(item)), won, lost])
        every = cls(
            np.concatenate([item, battles.item, battles.item]),
            np.concatenate([winner, battles.first, battles.second]),
            np.concatenate([loser, battles.second, battles.first]),
            weight,
            *evidence.scores.shape,
        )
        return every.where(np.flatnonzero(weight > 0))

    def where(self, kept: Ints) -> Self:
        item, weight = self.item[kept], self.weight[kept]
        weight = (weight / np.bincount(item, weight, self.items)[item]).astype(np.float32)
        return type(self)(
            item, self.winner[kept], self.loser[kept], weight, self.items, self.models
        )

    @cached_property
    def pair(self) -> Ints:
        return self.winner * self.models + self.loser

    def by_pair(self, values: Floats) -> sparse.csr_array:
        """Prompts x ordered pairs, holding one of `values` for each comparison."""
        return sparse.coo_array((values, (self.item, self.pair)), (self.items, self.models**2))

    def strengths(self, mixture: Floats, start: Floats | None = None) -> Floats:
        """A Bradley-Terry fit for each column of `mixture`, which weights the prompts."""
        wins = (self.by_pair(self.weight).T @ mixture).T.reshape(-1, self.models, self.models)
        return fit_strengths(wins, STRENGTH_PENALTY, start)

    def log_likelihood(self, strengths: Floats) -> Floats:
        """Prompts x clusters: the mean over a prompt's comparisons, or 0 where it has none."""
        mean: Floats = self.by_pair(self.weight) @ np.log(win_probabilities(strengths))
        return mean

    def likelihood(self, mixture: Floats, strengths: Floats) -> Floats:
        """The probability of each comparison."""
        # `take` is a third faster than indexing, and this runs at each step of the gate's fit.
        each = win_probabilities(strengths).take(self.pair, 0)
        found: Floats = np.einsum("ck,ck->c", mixture.take(self.item, 0), each)
        return found

    def losses(self, mixture: Floats, strengths: Floats) -> Floats:
        """Each prompt's mean log-loss."""
        log_loss = -np.log(self.likelihood(mixture, strengths))
        return np.bincount(self.item, self.weight * log_loss, self.items).astype(np.float64)

    def split_probe(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """One comparison to reveal from each prompt, and those between other pairs to predict."""
        order = rng.permutation(len(self.item))
        revealed = order[np.unique(self.item[order], return_index=True)[1]]
        between = np.minimum(self.pair, self.loser * self.models + self.winner)
        probed = np.zeros(self.items, np.int64)
        probed[self.item[revealed]] = between[revealed]
        return self.where(revealed), self.where(np.flatnonzero(between != probed[self.item]))


def win_probabilities(strengths: Floats) -> Floats:
    """Ordered pairs x clusters: the probability that the first model beats the second."""
    by_model = np.ascontiguousarray(strengths.T, np.float32)
    found: Floats = expit(by_model[:, None] - by_model[None, :]).reshape(-1, len(strengths))
    return found


def _unequal_pairs(scores: Floats, most: int, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    first, second = np.triu_indices(scores.shape[1], 1)
    most, step = min(most, len(first)), max(1, _CELLS_AT_ONCE // len(first))
    found = []
    for start in range(0, len(scores), step):
        block = scores[start : start + step].astype(np.float32)
        lead = block[:, first] - block[:, second]
        unequal = np.abs(lead) > 0
        draws = rng.random(lead.shape, np.float32) - unequal
        drawn = np.argpartition(draws, most - 1, axis=1)[:, :most]
        row, index = np.nonzero(np.take_along_axis(unequal, drawn, axis=1))
        pair = drawn[row, index]
        ordered = np.where(
            lead[row, pair] > 0, [first[pair], second[pair]], [second[pair], first[pair]]
        )
        found.append(np.vstack([start + row, ordered]))
    item, winner, loser = np.hstack(found)
    return item, winner, loser
