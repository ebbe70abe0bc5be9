"""From evidence to a validated item bank, and from that to a published artifact."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from gateway_plugin.artifacts.artifact import MIRT, Artifact, Provenance
from gateway_plugin.artifacts.store import Store
from gateway_plugin.errors import InvalidInput
from gateway_plugin.profiles.abilities import ABILITIES, Abilities, Dimension, ModelAbilities
from trainers.mirt.bank import BankItem, ItemBank, rows_by_name
from trainers.mirt.benchmark_audit import top_benchmarks
from trainers.mirt.fitting import fit_mirt
from trainers.mirt.scores import answer_counts, constant_columns
from trainers.mirt.validation import CrossValidation, FitQuality, FoldFits
from trainers.readers.evidence import Evidence
from trainers.reports.progress import note

_MOST_CHOSEN_DIMENSIONS = 6


@dataclass(frozen=True)
class Validation:
    """Cross-validated figures. `held_out` has `benchmark_mean`, and `mirt_N` for each N tried."""

    held_out: dict[str, FitQuality]
    stability: list[float]


def train_bank(
    evidence: Evidence, dimensions: int | None, seed: int
) -> tuple[ItemBank, Validation]:
    """Fit and validate a bank. With no `dimensions`, take the most that are stable and help."""
    most = _most_dimensions(evidence)
    if dimensions and dimensions > most:
        raise InvalidInput(
            f"{len(evidence.items)} items and {len(evidence.models)} models support no more than "
            f"--dimensions {most}"
        )
    items = tuple(map(BankItem.of, evidence.items))
    folds = CrossValidation(evidence.scores, seed)
    if dimensions:
        trials = {dimensions: folds.trial(dimensions)}
    else:
        dimensions, trials = _search(folds, min(most, _MOST_CHOSEN_DIMENSIONS))
    fit = fit_mirt(evidence.scores, dimensions, seed)
    baseline = folds.benchmark_means(rows_by_name(item.benchmark for item in items).values())
    held_out = {f"mirt_{size}": trial.predictions.quality for size, trial in trials.items()}
    validation = Validation(
        {"benchmark_mean": baseline.quality, **held_out},
        trials[dimensions].stability(fit.abilities.mean),
    )
    return ItemBank(items, evidence.models, evidence.scores, fit), validation


def publish(store: Store, bank: ItemBank, validation: Validation, data: str, seed: int) -> Artifact:
    """Publish the bank as a `mirt` artifact. `data` is the evidence's fingerprint."""

    def write(folder: Path) -> None:
        (folder / ABILITIES).write_text(served_abilities(bank).model_dump_json(), encoding="utf-8")
        bank.write(folder)

    provenance = Provenance(data_fingerprint=data, seed=seed, metrics=asdict(validation))
    return store.publish(MIRT, write, provenance, check=ItemBank.load)


def served_abilities(bank: ItemBank) -> Abilities:
    abilities = bank.fit.abilities
    columns = abilities.mean, abilities.standard_error, answer_counts(bank.scores)
    return Abilities(
        dimensions=tuple(
            Dimension(name=name, benchmarks=tuple(benchmarks))
            for name, benchmarks in top_benchmarks(bank).items()
        ),
        models={
            name: ModelAbilities(
                ability=mean.tolist(), standard_error=error.tolist(), answers=count
            )
            for name, mean, error, count in zip(bank.models, *columns, strict=True)
        },
    )


def _most_dimensions(evidence: Evidence) -> int:
    if evidence.battles and np.isnan(evidence.scores).all():
        raise InvalidInput("the files hold battles; this needs each model's score on each item")
    if constant_columns(evidence.scores.T).all():
        raise InvalidInput("no item tells the models apart: none has different scores from two")
    return min(len(evidence.items), len(evidence.models) - 1)


def _search(folds: CrossValidation, most: int) -> tuple[int, dict[int, FoldFits]]:
    """Choose the number of dimensions. It goes on past an unstable one: the next may be stable."""
    chosen, trials = 1, {1: folds.trial(1)}
    for dimensions in range(2, most + 1):
        trials[dimensions] = folds.trial(dimensions)
        if not trials[dimensions].predictions.beats(trials[dimensions - 1].predictions):
            return chosen, trials
        if trials[dimensions].stable:
            chosen = dimensions
    note(f"the search ends at {most}; --dimensions sets another number")
    return chosen, trials
