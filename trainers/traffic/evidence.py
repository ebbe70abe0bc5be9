"""From recorded traffic to weighted evidence, joined to the results that there already are."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gateway_plugin.learning.records import Record, Served
from gateway_plugin.learning.shortfall import Source
from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.ecc.folds import prompt_key
from trainers.readers.evidence import Evidence, Item

# Past this, one lucky answer adds more noise than its weight removes bias.
_MOST_INVERSE_PROPENSITY = 10.0
# The weight, in answers of one model, that a key or a node may hold whatever the others hold.
_ALLOWANCE = 200.0


@dataclass(frozen=True, slots=True)
class Observation:
    """One score of one node's answer to a served request."""

    served: Served
    source: Source
    node: str
    score: float


@dataclass(frozen=True)
class WeightedEvidence:
    """Evidence with a weight for each cell of its scores."""

    evidence: Evidence
    weights: Floats


def observations(records: Sequence[Record], models: Collection[str]) -> list[Observation]:
    """The records' scores. A key's repeats of a prompt count once for each node and source."""
    latest = {
        (one.served.key, prompt_key(one.served.prompt), one.served.model, one.node, one.source): one
        for record in records
        if record.served.model in models and record.served.prompt.strip()
        for one in _observations(record)
    }
    return list(latest.values())


def weigh(seen: Sequence[Observation], half_life_days: float) -> Floats:
    """Weights by inverse propensity and age, with each key and node capped, model by model."""
    propensity, at = np.array([(one.served.propensity, one.served.at) for one in seen]).T
    weights: Floats = np.minimum(1 / propensity, _MOST_INVERSE_PROPENSITY)
    models = np.array([one.served.model for one in seen])
    keys, nodes = np.array([(one.served.key, one.node) for one in seen]).T
    freshness = 0.5 ** ((at.max() - at) / (half_life_days * 86400))
    for model in set(models):
        rows = models == model
        own = weights[rows] / weights[rows].mean() * freshness[rows]
        for contributors in (nodes[rows], keys[rows]):
            own = _capped(own, np.unique(contributors, return_inverse=True)[1])
        weights[rows] = own
    return weights


def join(base: Evidence | None, seen: Sequence[Observation], weights: Floats) -> WeightedEvidence:
    """Add traffic to `base`. Each source of scores counts as a file, and so gets its own level."""
    base = base or Evidence((), (), np.zeros((0, 0)), np.zeros((0, 0)))
    models = tuple(dict.fromkeys([*base.models, *sorted({one.served.model for one in seen})]))
    items = list(base.items)
    rows: dict[tuple[Source, str], int] = {}
    cells: dict[tuple[int, int], list[tuple[float, float, float]]] = defaultdict(list)
    for one, weight in zip(seen, weights, strict=True):
        served = one.served
        row = rows.setdefault((one.source, prompt_key(served.prompt)), len(items))
        if row == len(items):
            items.append(Item(served.id, served.prompt, source=f"traffic: {one.source}"))
        cells[row, models.index(served.model)].append((weight, one.score, served.output_chars))

    scores, lengths = np.full((2, len(items), len(models)), np.nan)
    known = np.s_[: len(base.items), : len(base.models)]
    scores[known], lengths[known] = base.scores, base.output_chars
    table = np.ones_like(scores)
    for cell, found in cells.items():
        shares, *values = np.array(found).T
        if shares.sum() > 0:
            table[cell] = shares.sum()
            scores[cell], lengths[cell] = np.average(values, axis=1, weights=shares)
    joined = replace(
        base, items=tuple(items), models=models, scores=scores, output_chars=lengths, costs=None
    )
    return WeightedEvidence(joined, table)


def _observations(record: Record) -> Iterator[Observation]:
    """A record's scores. Feedback on an answer takes the place of the judges' score of it."""
    served = record.served
    for node, score in record.judged.items():
        if node != served.node or record.feedback is None:
            yield Observation(served, Source.JUDGES, node, score)
    if record.feedback is not None:
        yield Observation(served, Source.FEEDBACK, served.node, record.feedback)


def _capped(weights: Floats, contributor: Ints) -> Floats:
    """Scale weights so that, past its allowance, no contributor outweighs all the others."""
    totals = np.bincount(contributor, weights)
    if len(totals) == 1:
        return weights
    limits = np.maximum(totals.sum() - totals, _ALLOWANCE)
    capped: Floats = weights * (limits / np.maximum(totals, limits))[contributor]
    return capped
