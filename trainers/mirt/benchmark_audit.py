"""Which ability each benchmark and subset follows, and whether that is the one it claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.mirt.bank import ItemBank, rows_by_name
from trainers.mirt.scores import answer_counts, correlations, mean_scores
from trainers.readers.rows import listed

_LEAST_CORRELATION = 0.45
_FEWEST_MODELS = 3


@dataclass(frozen=True)
class BenchmarkAudit:
    """How mean scores on a benchmark, or a `subset` of it, correlate with each ability.

    `follows` names the abilities that it clearly correlates with, the closest first. `expected`
    is the one that its `claim` stands for or, for a subset with none, that its benchmark follows.
    """

    benchmark: str
    subset: str
    items: int
    models: int
    correlation: list[float]
    follows: list[str]
    mixed: bool
    claim: str = ""
    expected: str = ""
    off_claim: bool = False


def read_claims(pairs: Sequence[str], bank: ItemBank) -> dict[str, str]:
    """Each benchmark's label, from `LABEL=BENCHMARK,BENCHMARK` pairs."""
    claims: dict[str, str] = {}
    for pair in pairs:
        label, _, names = map(str.strip, pair.partition("="))
        if not label or not names:
            raise InvalidInput(f"--claim takes LABEL=BENCHMARK,..., as in safety=bbq; got {pair!r}")
        for name in [names] if names in bank.benchmarks else map(str.strip, names.split(",")):
            if name not in bank.benchmarks:
                known = listed(list(bank.benchmarks))
                raise InvalidInput(f"--claim: there is no benchmark {name!r} among {known}")
            if claims.setdefault(name, label) != label:
                raise InvalidInput(f"--claim: {name!r} is both {claims[name]} and {label}")
    return claims


def audit_benchmarks(bank: ItemBank, claims: Mapping[str, str]) -> list[BenchmarkAudit]:
    """The audit of each benchmark, followed by those of its subsets."""
    wholes = {name: _audit(bank, name, "", rows) for name, rows in bank.benchmarks.items()}
    abilities = _label_abilities(wholes, claims)
    audits = []
    for name, whole in wholes.items():
        rows = bank.benchmarks[name]
        subsets = rows_by_name(bank.items[row].subset for row in rows)
        parts = [_audit(bank, name, part, rows[at]) for part, at in subsets.items() if part]
        split = len({_lead(part) for part in parts if part.follows}) > 1
        claim = claims.get(name, "")
        claimed = bank.ability_names[abilities[claim]] if claim else ""
        audits.append(_with_claim(replace(whole, mixed=whole.mixed or split), claim, claimed))
        expected = claimed or next(iter(whole.follows), "")
        audits += [_with_claim(part, claim, expected) for part in parts]
    return audits


def top_benchmarks(bank: ItemBank) -> dict[str, list[str]]:
    """For each ability, the benchmarks that rise with it more than with any other."""
    wholes = [_audit(bank, name, "", rows) for name, rows in bank.benchmarks.items()]
    wholes = [whole for whole in wholes if whole.follows]
    wholes.sort(key=lambda whole: -np.nanmax(whole.correlation))
    return {
        name: [whole.benchmark for whole in wholes if _lead(whole) == (dimension, True)]
        for dimension, name in enumerate(bank.ability_names)
    }


def _audit(bank: ItemBank, benchmark: str, subset: str, rows: Ints) -> BenchmarkAudit:
    scores = bank.scores[rows]
    counts = answer_counts(scores)
    # A mean over a small part of the items says more about the part than about the model.
    took = counts > counts.max() / 2
    models = int(took.sum())
    found = np.full(bank.fit.dimensions, np.nan)
    if models >= _FEWEST_MODELS:
        found = correlations(mean_scores(scores)[took], bank.fit.abilities.mean[took])
    # Chance alone gives about 2 / sqrt(n) one time in twenty.
    least = max(_LEAST_CORRELATION, 2 / np.sqrt(models + 1.5))
    clear = [at for at in np.argsort(-np.abs(found)) if abs(found[at]) >= least]
    follows = [bank.ability_names[at] for at in clear]
    mixed = len(follows) > 1
    return BenchmarkAudit(benchmark, subset, len(rows), models, found.tolist(), follows, mixed)


def _lead(audit: BenchmarkAudit) -> tuple[int, bool]:
    """The closest ability, and whether scores rise with it."""
    dimension = int(np.nanargmax(np.abs(audit.correlation)))
    return dimension, audit.correlation[dimension] > 0


def _label_abilities(
    wholes: Mapping[str, BenchmarkAudit], claims: Mapping[str, str]
) -> dict[str, int]:
    """The ability that best explains each label's benchmarks. No two share while any is free."""
    explained: dict[str, Floats] = {}
    for name, label in claims.items():
        explained[label] = explained.get(label, 0) + np.nan_to_num(wholes[name].correlation) ** 2
    if not explained:
        return {}
    table = np.array(list(explained.values()))
    chosen = table.argmax(axis=1)
    labels, dimensions = linear_sum_assignment(table, maximize=True)
    chosen[labels] = dimensions
    return dict(zip(explained, chosen.tolist(), strict=True))


def _with_claim(audit: BenchmarkAudit, claim: str, expected: str) -> BenchmarkAudit:
    off = bool(expected and audit.follows and audit.follows[0] != expected)
    return replace(audit, claim=claim, expected=expected, off_claim=off)
