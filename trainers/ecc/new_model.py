"""Profiles a new model from about a hundred results, with the clusters frozen.

A Bayesian regression explains the new model's scores as a blend of the known models' profiles,
plus a small term for each cluster. Where the known models' results on the very same prompts are on
record, they account for each prompt's noise, and so fewer results are needed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gateway_plugin.artifacts.artifact import ROUTER, Artifact, Provenance
from gateway_plugin.artifacts.store import Store
from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.decision import CHARS_PER_TOKEN, Offer
from gateway_plugin.routing.model import RouterModel
from gateway_plugin.routing.router import Router
from trainers.ecc.fitting import digests, to_uint8
from trainers.ecc.outcomes import observed_scores
from trainers.ecc.preparation import FEWEST_PROMPTS
from trainers.readers.evidence import Evidence
from trainers.reports.progress import note

# Standard deviations: of a score about its expectation, and of the priors on the coefficients.
_NOISE = 0.35
_BLEND = 0.6
_CLUSTER_TERMS = (0.05, 0.1, 0.2, 0.4)
_PRIOR_PROMPTS = 5.0
_MOST_CANDIDATES = 5000


def choose_items(
    model: RouterModel, prompts: Sequence[str], count: int = 100, seed: int = 0
) -> list[int]:
    """Indices of the prompts that, one after another, most narrow the estimates for all of them.

    A repeated prompt is chosen only when the distinct ones run out.
    """
    rng = np.random.default_rng(seed)
    distinct = np.unique(digests(prompts), return_index=True)[1]
    if len(distinct) <= count:
        repeats = rng.permutation(np.setdiff1d(np.arange(len(prompts)), distinct))
        return sorted(np.append(distinct, repeats)[:count].tolist())
    candidates = rng.permutation(distinct)[:_MOST_CANDIDATES]
    features = model.features([prompts[row] for row in candidates])
    design = _design(model.clusters.expected_quality(features), model.clusters.mixture(features))
    design *= _prior_scales(model, _CLUSTER_TERMS[1])
    traffic = design.T @ design / len(design)
    # Row i of `spread` is the posterior covariance times candidate i.
    spread, chosen = design.copy(), list[int]()
    for _ in range(count):
        variance = _NOISE**2 + np.einsum("ij,ij->i", spread, design)
        narrowing = np.einsum("ij,ij->i", spread @ traffic, spread) / variance
        narrowing[chosen] = -1
        chosen.append(pick := int(narrowing.argmax()))
        spread -= np.outer(spread @ design[pick], spread[pick] / variance[pick])
    return sorted(candidates[chosen].tolist())


def add_model(
    model: RouterModel,
    evidence: Evidence,
    store: Store,
    *,
    offers: Sequence[Offer] | None = None,
    seed: int = 0,
) -> Artifact:
    """Profile the evidence's unknown models, or all of them afresh if none is unknown; publish.

    `offers` replaces the default pool. Without it, that pool stays as it is.
    """
    new = [name for name in evidence.models if model.aliases.get(name, name) not in model.models]
    new = new or list(evidence.models)
    metrics = {"extends": model.version, "profiled": new}
    for name in new:
        model = profile_model(model, evidence, name)
    if offers:
        model = replace(model, offers=tuple(offers), price_note="")
    provenance = Provenance(data_fingerprint=evidence.fingerprint(), seed=seed, metrics=metrics)
    artifact = store.publish(ROUTER, model.save, provenance, check=Router.load)
    for name in new:
        _describe(model, model.aliases.get(name, name))
    return artifact


def profile_model(model: RouterModel, evidence: Evidence, name: str) -> RouterModel:
    """`model` with a profile for `name`, in place of any that it had."""
    column, scores = evidence.models.index(name), observed_scores(evidence)
    rows = np.flatnonzero(~np.isnan(scores[:, column]) & evidence.has_prompt)
    if len(rows) < FEWEST_PROMPTS:
        raise InvalidInput(
            f"too little data: {name!r} has results on {len(rows)} prompts, and a profile needs "
            f"at least {FEWEST_PROMPTS}"
        )
    evidence, clusters, held_out = evidence.take(rows), model.clusters, model.held_out
    features = model.features(evidence.prompts)
    mixture, quality = clusters.mixture(features), clusters.expected_quality(features)
    residuals = (held_out.outcome.astype(np.float32) - held_out.predicted) * held_out.covered
    recorded = _recorded_rows(model, evidence.prompts)
    own_residuals = np.where(recorded[:, None] >= 0, residuals[recorded], 0)
    target = _on_known_scale(model, evidence, scores[rows], quality, column)
    level, blend, terms, shared = _regress(model, _design(quality, mixture), own_residuals, target)

    by_cluster = level + clusters.quality @ blend + terms
    own = level + held_out.mixture() @ terms
    predicted = np.clip(own + held_out.predicted @ blend, 0, 1)
    columns = {
        "quality": by_cluster,
        "slopes": clusters.slopes @ blend,
        "strengths": _strengths(model, by_cluster),
        "output_tokens": _output_tokens(model, mixture, evidence.output_chars[:, column]),
        "evidence": mixture.sum(axis=0),
    }
    replayed = {
        "predicted": predicted,
        "fitted_codes": to_uint8(own + held_out.fitted_codes @ blend / 255),
        "outcome": predicted + residuals @ shared,
        "covered": np.zeros(len(predicted), bool),
    }
    return _with_column(model, model.aliases.get(name, name), columns, replayed)


def _design(quality: Floats, mixture: Floats) -> Floats:
    return np.column_stack([np.ones(len(quality)), quality, mixture])


def _prior_scales(model: RouterModel, cluster_term: float) -> Floats:
    clusters, models = model.clusters.quality.shape
    return np.repeat([1.0, _BLEND / np.sqrt(models), cluster_term], [1, models, clusters])


def _regress(
    model: RouterModel, design: Floats, residuals: Floats, target: Floats
) -> tuple[float, Floats, Floats, Floats]:
    """Regress on known models: the level, blend, clusters' terms, and weights on their residuals.

    The prior expects an even blend. The marginal likelihood sets the size of the clusters' terms,
    so a model unlike any known one can depart from the blend.
    """
    clusters, models = model.clusters.quality.shape
    design = np.hstack([design, residuals])
    expected = np.repeat([0, 1 / models, 0, 0.7 / models], [1, models, clusters, models])
    error, fits = target - design @ expected, []
    for cluster_term in _CLUSTER_TERMS:
        scales = np.append(_prior_scales(model, cluster_term), np.full(models, 0.3 / models**0.5))
        scaled = design * scales / _NOISE
        precision = scaled.T @ scaled + np.eye(len(scales))
        gradient = scaled.T @ error / _NOISE
        shift = np.linalg.solve(precision, gradient)
        fits.append((gradient @ shift - np.linalg.slogdet(precision)[1], expected + scales * shift))
    found = max(fits, key=lambda fit: fit[0])[1]
    level, blend, terms, shared = np.split(found, np.cumsum([1, models, clusters]))
    return level.item(), blend, terms, shared


def _recorded_rows(model: RouterModel, prompts: Sequence[str]) -> Ints:
    """Each prompt's row in the held-out evidence, or -1 where it has none or several."""
    found, rows, counts = np.unique(model.held_out.digest, return_index=True, return_counts=True)
    row_of = dict(zip(found[counts == 1].tolist(), rows[counts == 1].tolist(), strict=True))
    return np.array([row_of.get(digest, -1) for digest in digests(prompts).tolist()])


def _on_known_scale(
    model: RouterModel, evidence: Evidence, scores: Floats, quality: Floats, column: int
) -> Floats:
    """The new model's scores. A battle gives only a lead, so the opponent's quality is added."""
    target: Floats = scores[:, column].copy()
    battled = np.isnan(evidence.scores[:, column])
    gaps = [
        np.where(battled, quality[:, model.models.index(known)] - scores[:, index], np.nan)
        for index, name in enumerate(evidence.models)
        if index != column and (known := model.aliases.get(name, name)) in model.models
    ]
    if gaps:
        target += np.nansum(gaps, axis=0) / np.maximum((~np.isnan(gaps)).sum(axis=0), 1)
    return target


def _strengths(model: RouterModel, by_cluster: Floats) -> Floats:
    """Strengths from quality, by the line that relates the two for the known models."""
    quality, strengths = model.clusters.quality, model.clusters.strengths
    usual = quality.mean(axis=1)
    lead = quality - usual[:, None]
    slope = (lead * strengths).sum() / max((lead**2).sum(), 1e-9)
    found: Floats = strengths.mean(axis=1) + slope * (by_cluster - usual)
    return found


def _output_tokens(model: RouterModel, mixture: Floats, output_chars: Floats) -> Floats:
    seen = ~np.isnan(output_chars)
    usual: Floats = model.clusters.output_tokens.mean(axis=1)
    if not seen.any():
        return usual
    mixture, tokens = mixture[seen], output_chars[seen] / CHARS_PER_TOKEN
    prior = usual * tokens.sum() / (mixture @ usual).sum()
    shrunk: Floats = (tokens @ mixture + _PRIOR_PROMPTS * prior) / (mixture.sum(0) + _PRIOR_PROMPTS)
    return shrunk


def _with_column(
    model: RouterModel, name: str, clusters: dict[str, Floats], held_out: dict[str, Floats]
) -> RouterModel:
    kept = [column for column, known in enumerate(model.models) if known != name]

    def extended(part: object, columns: dict[str, Floats]) -> dict[str, Any]:
        tables = {key: getattr(part, key)[:, kept] for key in columns}
        return {
            key: np.column_stack([table, columns[key].astype(table.dtype)])
            for key, table in tables.items()
        }

    return replace(
        model,
        models=(*(model.models[column] for column in kept), name),
        clusters=replace(model.clusters, **extended(model.clusters, clusters)),
        held_out=replace(model.held_out, **extended(model.held_out, held_out)),
    )


def _describe(model: RouterModel, name: str) -> None:
    predicted, column = model.held_out.predicted.astype(np.float32), model.models.index(name)
    distance = np.abs(predicted - predicted[:, [column]]).mean(axis=0)
    distance[column] = np.inf
    note(
        f"{name}: expected quality {predicted[:, column].mean():.3f} on the router's prompts, "
        f"most like {model.models[distance.argmin()]}."
    )
