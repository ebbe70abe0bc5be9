"""Estimates the abilities of models that were not in the fit, and what to ask them next."""

from dataclasses import dataclass

import numpy as np

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Bools, Floats
from trainers.mirt.bank import BankItem, ItemBank
from trainers.mirt.flagged_items import usable_items
from trainers.mirt.parameters import Gaussians, Logits, probabilities_at
from trainers.mirt.placement import place_models
from trainers.readers.evidence import Evidence
from trainers.readers.rows import listed
from trainers.reports.progress import note

_TWO_SIDED_95 = 1.96
_DRAWS = 400


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class NewModel:
    """A model's estimates. `score` is its expected mean on all items, and `benchmarks` on each."""

    model: str
    answers: int
    abilities: dict[str, Estimate]
    score: Estimate
    benchmarks: dict[str, Estimate]
    next_items: list[BankItem]


def answers_on(bank: ItemBank, evidence: Evidence) -> dict[str, Floats]:
    """Each model's scores on the bank's items, with NaN for those that it was not asked."""
    rows = bank.rows_of((item.id, item.prompt) for item in evidence.items)
    known = rows >= 0
    if not known.any():
        raise InvalidInput(
            f"none of the items ({listed([item.id for item in evidence.items[:3]])}) is in the "
            f"fit, whose ids are like {listed([item.id for item in bank.items[:3]])}"
        )
    if not known.all():
        note(f"left out {np.count_nonzero(~known)} items that are not in the fit")
    scores = np.full((len(bank.items), len(evidence.models)), np.nan)
    scores[rows[known]] = evidence.scores[known]
    return dict(zip(evidence.models, scores.T, strict=True))


def estimate_new_models(bank: ItemBank, answers: dict[str, Floats], count: int) -> list[NewModel]:
    """Estimate each model from its answers, and suggest its `count` most informative items."""
    usable = usable_items(bank)
    return [_new_model(bank, name, scores, usable, count) for name, scores in answers.items()]


def _new_model(bank: ItemBank, name: str, scores: Floats, usable: Bools, count: int) -> NewModel:
    posterior = place_models(bank.fit.items.mean, scores[:, None])
    mode, margin = posterior.mean[0], _TWO_SIDED_95 * posterior.standard_error[0]
    bounds = np.column_stack([mode, mode - margin, mode + margin]).tolist()
    totals = _drawn_totals(bank, posterior, scores)
    rows = next_items(bank.fit.items, posterior, usable & np.isnan(scores), count)
    return NewModel(
        name,
        int(np.count_nonzero(~np.isnan(scores))),
        {name: Estimate(*three) for name, three in zip(bank.ability_names, bounds, strict=True)},
        _estimate(np.sum(list(totals.values()), axis=0) / len(scores)),
        {name: _estimate(total / len(bank.benchmarks[name])) for name, total in totals.items()},
        [bank.items[row] for row in rows],
    )


def next_items(items: Gaussians, posterior: Gaussians, unasked: Bools, count: int) -> list[int]:
    """The rows that would shrink one model's posterior most, each given those before it."""
    slopes, unasked = items.mean[:, :-1], unasked.copy()
    weights = Logits(items, posterior.with_constant()).moderated(slice(None))[1][:, 0]
    precision = np.linalg.inv(posterior.covariance[0])
    rows = []
    for _ in range(min(count, int(unasked.sum()))):
        gains = weights * np.sum(slopes @ np.linalg.inv(precision) * slopes, axis=1)
        row = int(np.argmax(np.where(unasked, gains, -1)))
        precision = precision + weights[row] * np.outer(slopes[row], slopes[row])
        unasked[row] = False
        rows.append(row)
    return rows


def _drawn_totals(bank: ItemBank, posterior: Gaussians, scores: Floats) -> dict[str, Floats]:
    """Posterior draws of the total on each benchmark: real answers, and simulated ones after."""
    rng = np.random.default_rng(0)
    abilities = rng.multivariate_normal(posterior.mean[0], posterior.covariance[0], _DRAWS)
    totals = {}
    for name, rows in bank.benchmarks.items():
        passing = probabilities_at(bank.fit.items.mean[rows[np.isnan(scores[rows])]], abilities)
        drawn = rng.normal(passing.sum(axis=0), np.sqrt(np.sum(passing * (1 - passing), axis=0)))
        totals[name] = np.nansum(scores[rows]) + np.clip(drawn, 0, len(passing))
    return totals


def _estimate(draws: Floats) -> Estimate:
    return Estimate(float(draws.mean()), *np.quantile(draws, [0.025, 0.975]).tolist())
