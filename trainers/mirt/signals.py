"""Which ability each benchmark and subset follows, and whether that is the one it claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.mirt.bank import Bank, rows_by_name
from trainers.mirt.scores import answer_counts, correlations, mean_scores
from trainers.readers.rows import listed

_LEAST_CORRELATION = 0.45
_FEWEST_MODELS = 3


@dataclass(frozen=True)
class Signal:
    """`correlation` is that of the models' mean scores with each ability. `subset` may be empty.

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


def read_claims(pairs: Sequence[str], bank: Bank) -> dict[str, str]:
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


def audit_signals(bank: Bank, claims: Mapping[str, str]) -> list[Signal]:
    """Each benchmark, followed by its subsets."""
    wholes = {name: _signal(bank, name, "", rows) for name, rows in bank.benchmarks.items()}
    meanings = _meanings(wholes, claims)
    signals = []
    for name, whole in wholes.items():
        rows = bank.benchmarks[name]
        subsets = rows_by_name(bank.items[row].subset for row in rows)
        parts = [_signal(bank, name, part, rows[at]) for part, at in subsets.items() if part]
        split = len({_lead(part) for part in parts if part.follows}) > 1
        claim = claims.get(name, "")
        claimed = bank.ability_names[meanings[claim]] if claim else ""
        signals.append(_held_to(replace(whole, mixed=whole.mixed or split), claim, claimed))
        expected = claimed or next(iter(whole.follows), "")
        signals += [_held_to(part, claim, expected) for part in parts]
    return signals


def followers(bank: Bank) -> dict[str, list[str]]:
    """For each ability, the benchmarks that rise with it more than with any other."""
    wholes = [_signal(bank, name, "", rows) for name, rows in bank.benchmarks.items()]
    wholes = [whole for whole in wholes if whole.follows]
    wholes.sort(key=lambda whole: -np.nanmax(whole.correlation))
    return {
        name: [whole.benchmark for whole in wholes if _lead(whole) == (dimension, True)]
        for dimension, name in enumerate(bank.ability_names)
    }


def _signal(bank: Bank, benchmark: str, subset: str, rows: Ints) -> Signal:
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
    return Signal(benchmark, subset, len(rows), models, found.tolist(), follows, len(follows) > 1)


def _lead(signal: Signal) -> tuple[int, bool]:
    """The closest ability, and whether scores rise with it."""
    dimension = int(np.nanargmax(np.abs(signal.correlation)))
    return dimension, signal.correlation[dimension] > 0


def _meanings(wholes: Mapping[str, Signal], claims: Mapping[str, str]) -> dict[str, int]:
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


def _held_to(signal: Signal, claim: str, expected: str) -> Signal:
    off = bool(expected and signal.follows and signal.follows[0] != expected)
    return replace(signal, claim=claim, expected=expected, off_claim=off)
