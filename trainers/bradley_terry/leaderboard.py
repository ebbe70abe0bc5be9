"""Ranks models by Bradley-Terry strength, with bootstrap intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.bradley_terry.solver import fit_strengths
from trainers.bradley_terry.wins import count_wins
from trainers.readers.evidence import Evidence

DRAWS = 1000
MAX_MODELS = 2000
MAX_MODELS_FOR_INTERVALS = 200
MIN_PROMPTS_FOR_INTERVALS = 5
_DRAWS_AT_ONCE = 200
# A normal prior with a standard deviation of 2, for groups whose likelihood has no maximum.
_PENALTY = 0.25
_RATING_CENTRE, _RATING_SCALE = 1000, 400 / math.log(10)


@dataclass(frozen=True)
class Standing:
    """A leaderboard's row. Only models of one `group` can be compared.

    `strength` is in log-odds, within `low` and `high` at 95% (NaN for no bound). `rating` is Elo.
    """

    group: int
    rank: int
    model: str
    strength: float
    low: float
    high: float
    rating: float
    comparisons: float
    win_rate: float
    mean_score: float
    mean_cost: float


@dataclass(frozen=True)
class Leaderboard:
    """The ranked models, and notes on how to read them."""

    models: list[Standing]
    prompts: int
    notes: list[str]


def rating(strength: float) -> float:
    return _RATING_CENTRE + _RATING_SCALE * strength


def rank_models(evidence: Evidence, seed: int = 0) -> Leaderboard:
    if len(evidence.models) > MAX_MODELS:
        raise InvalidInput(
            f"a leaderboard compares every pair, and takes up to {MAX_MODELS} models; for "
            f"{len(evidence.models)}, fit their abilities with `assay train mirt`"
        )
    wins = count_wins(evidence, np.ones((1, len(evidence.items))))[0]
    groups = _groups(wins)
    prompts = _prompt_numbers(evidence)
    strengths = _fit(wins, groups)
    low, high = _intervals(evidence, groups, prompts, strengths, seed)
    notes = list(_notes(evidence, groups, int(prompts.max()) + 1))
    for members in groups:
        for phrase, bound, table in (("never lost to", high, wins.T), ("never beat", low, wins)):
            if len(cut_off := _never_winning(table, members)):
                bound[cut_off] = np.nan
                names = ", ".join(evidence.models[model] for model in cut_off)
                notes.append(f"{names} {phrase} the rest, so a prior keeps the strengths finite")

    won, played = wins.sum(1), (wins + wins.T).sum(1)
    scores = _means(evidence.scores)
    costs = np.full(len(scores), np.nan) if evidence.costs is None else _means(evidence.costs)
    standings = [
        Standing(
            group,
            1 + int((strengths[members] > strengths[model] + 1e-6).sum()),
            evidence.models[model],
            float(strengths[model]),
            float(low[model]),
            float(high[model]),
            rating(float(strengths[model])),
            float(played[model]),
            float(won[model] / played[model]) if played[model] else math.nan,
            float(scores[model]),
            float(costs[model]),
        )
        for group, members in enumerate(groups, 1)
        for model in members
    ]
    standings.sort(key=lambda standing: (standing.group, standing.rank, standing.model))
    return Leaderboard(standings, int(prompts.max()) + 1, notes)


def _groups(wins: Floats) -> list[Ints]:
    """Models joined by some chain of comparisons, the largest group first."""
    count, labels = connected_components(wins > 0, connection="weak")
    return sorted(
        (np.flatnonzero(labels == label) for label in range(count)), key=lambda g: -len(g)
    )


def _never_winning(wins: Floats, members: Ints) -> Ints:
    """The smaller sets of a group that took no win, and no tie, from the rest of it."""
    beats = wins[np.ix_(members, members)] > 0
    _, labels = connected_components(beats, connection="strong")
    escaping = labels[(beats & (labels[:, None] != labels)).any(1)]
    small = 2 * np.bincount(labels)[labels] <= len(members)
    cut_off: Ints = members[small & ~np.isin(labels, escaping)]
    return cut_off


def _fit(wins: Floats, groups: list[Ints], start: Floats | None = None) -> Floats:
    strengths = np.zeros(wins.shape[:-1])
    for members in groups:
        within = wins[..., members[:, None], members]
        beats = within.reshape(-1, len(members), len(members))[0] > 0
        bounded = connected_components(beats, connection="strong")[0] == 1
        strengths[..., members] = fit_strengths(
            within, 0 if bounded else _PENALTY, None if start is None else start[members]
        )
    return strengths


def _intervals(
    evidence: Evidence, groups: list[Ints], prompts: Ints, strengths: Floats, seed: int
) -> Floats:
    """The Bayesian bootstrap (Rubin, 1981) over prompts.

    It reweights prompts and drops none, so no draw splits a group or leaves a model undefeated.
    """
    bounds = np.full((2, len(strengths)), np.nan)
    count = int(prompts.max()) + 1
    if count < MIN_PROMPTS_FOR_INTERVALS or len(strengths) > MAX_MODELS_FOR_INTERVALS:
        return bounds
    rng = np.random.default_rng(seed)
    draws = []
    for _ in range(DRAWS // _DRAWS_AT_ONCE):
        weights = rng.exponential(size=(_DRAWS_AT_ONCE, count))[:, prompts]
        draws.append(_fit(count_wins(evidence, weights), groups, strengths))
    compared = [model for members in groups if len(members) > 1 for model in members]
    bounds[:, compared] = np.quantile(np.concatenate(draws), [0.025, 0.975], axis=0)[:, compared]
    return bounds


def _prompt_numbers(evidence: Evidence) -> Ints:
    numbers: dict[tuple[str, str], int] = {}
    asked = ((item.prompt or item.id, item.media) for item in evidence.items)
    return np.array([numbers.setdefault(prompt, len(numbers)) for prompt in asked])


def _means(table: Floats) -> Floats:
    means: Floats = np.ma.masked_invalid(table).mean(0).filled(np.nan)
    return means


def _notes(evidence: Evidence, groups: list[Ints], prompts: int) -> Iterator[str]:
    if len(evidence.models) == 1:
        yield "there is one model, and nothing to compare it with; add other models' files"
    elif len(groups) > 1:
        yield f"the models form {len(groups)} groups that never met; ranks hold within a group"
    if len(evidence.models) > MAX_MODELS_FOR_INTERVALS:
        yield f"intervals are given for up to {MAX_MODELS_FOR_INTERVALS} models"
    elif prompts < MIN_PROMPTS_FOR_INTERVALS:
        yield f"intervals need {MIN_PROMPTS_FOR_INTERVALS} different prompts; there are {prompts}"
