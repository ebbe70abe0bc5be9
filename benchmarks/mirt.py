"""The item response fit on public data: known answers, separation, pruning and placement.

python -m benchmarks.mirt DATA [known|separation|pruning|placement]...
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.mirt.bank import BankItem, ItemBank
from trainers.mirt.benchmark_audit import audit_benchmarks
from trainers.mirt.fitting import fit_mirt
from trainers.mirt.flagged_items import flag_items, usable_items
from trainers.mirt.new_models import estimate_new_models, next_items
from trainers.mirt.parameters import probabilities_at
from trainers.mirt.placement import place_models
from trainers.mirt.pruning import prune_bank
from trainers.mirt.scores import answer_counts, mean_scores
from trainers.mirt.training import train_bank
from trainers.readers import read_evidence

LSAT6_SLOPES = np.array([0.8254, 0.7229, 0.8905, 0.6886, 0.6575])
LSAT6_DIFFICULTIES = np.array([-3.3597, -1.3696, -0.2799, -1.8659, -3.1236])
MMLU_PRO, METABENCH = "routing/mmlu_pro.jsonl.gz", "items/metabench_matrix.csv.gz"
DIMENSIONS = 2
SEED = 1


def known(data: Path) -> None:
    fit = train_bank(read_evidence([data / "items/lsat6.csv"]), 1, SEED)[0].fit
    slope = np.abs(fit.discrimination[:, 0] - LSAT6_SLOPES).max()
    intercept = np.abs(fit.intercept + LSAT6_SLOPES * LSAT6_DIFFICULTIES).max()
    print(f"LSAT6: largest error {slope:.4f} in a slope, {intercept:.4f} in an intercept")
    bank, _ = train_bank(read_evidence([data / "items/sat12.csv"]), None, SEED)
    print("SAT12:", ", ".join(f"{one.id} {one.reason}" for one in flag_items(bank)))


def separation(data: Path) -> None:
    """The fit takes only the scores. The labels are read afterwards, to name the rows."""
    evidence = read_evidence([data / "items/safety_plus_reasoning.jsonl.gz"])
    for dimensions in (2, None):
        bank, validation = train_bank(evidence, dimensions, SEED)
        print(f"{bank.fit.dimensions} dimensions; stability {np.round(validation.stability, 3)}")
        for signal in audit_benchmarks(bank, {}):
            print(f"  {signal.benchmark} ({signal.models}): {np.round(signal.correlation, 2)}")


def halves(path: Path, splits: int) -> Iterator[tuple[ItemBank, Floats]]:
    """A bank fitted to a random half of the models, and the others that answered every item."""
    evidence = read_evidence([path])
    items = tuple(map(BankItem.of, evidence.items))
    rng = np.random.default_rng(SEED)
    for _ in range(splits):
        fitted, left_out = np.array_split(rng.permutation(len(evidence.models)), 2)
        scores, others = evidence.scores[:, fitted], evidence.scores[:, left_out]
        models = tuple(evidence.models[model] for model in fitted)
        bank = ItemBank(items, models, scores, fit_mirt(scores, DIMENSIONS))
        yield bank, others[:, answer_counts(others) == len(others)][:, :500]


def agreement(bank: ItemBank, scores: Floats, rows: Ints) -> tuple[float, float]:
    """Spearman's rho with the full mean: of the mean on `rows`, and of the score placed from it."""
    abilities = place_models(bank.fit.items.mean[rows], scores[rows]).mean
    predicted = probabilities_at(bank.fit.items.mean, abilities)
    predicted[rows] = scores[rows]
    full = mean_scores(scores)
    return spearmanr(full, mean_scores(scores[rows]))[0], spearmanr(full, predicted.mean(0))[0]


def pruning(data: Path) -> None:
    rng = np.random.default_rng(SEED)
    for name, splits in ((MMLU_PRO, 20), (METABENCH, 3)):
        pruned, random = [], []
        for bank, scores in halves(data / name, splits):
            size = len(bank.items)
            count = round(size / 10)
            for seed in range(5):
                kept = prune_bank(bank, count, np.ones(size, bool), seed)
                pruned.append(agreement(bank, scores, kept))
                random.append(agreement(bank, scores, rng.choice(size, count, replace=False)))
        print(f"{name}, {count} items, {scores.shape[1]} models left out; by mean, by placement:")
        for kind, found in (("pruned", pruned), ("random", random)):
            mean, error = np.mean(found, 0), np.std(found, 0) / np.sqrt(len(found))
            print(f"  {kind}: {mean.round(4)} +- {error.round(4)}")


def asked_adaptively(bank: ItemBank, scores: Floats, count: int) -> Floats:
    sound, answers = usable_items(bank), np.full(len(scores), np.nan)
    for _ in range(count):
        posterior = place_models(bank.fit.items.mean, answers[:, None])
        rows = next_items(bank.fit.items, posterior, sound & np.isnan(answers), 1)
        answers[rows] = scores[rows]
    return answers


def placement(data: Path, count: int = 30) -> None:
    rng = np.random.default_rng(SEED)
    for name, splits in ((MMLU_PRO, 4), (METABENCH, 1)):
        errors: dict[str, list[tuple[float, bool]]] = {"adaptive": [], "random": []}
        for bank, scores in halves(data / name, splits):
            for model in scores.T[:100]:
                answers = {
                    "adaptive": asked_adaptively(bank, model, count),
                    "random": np.where(rng.permutation(len(model)) < count, model, np.nan),
                }
                truth = model.mean()
                for one in estimate_new_models(bank, answers, 0):
                    covered = one.score.low <= truth <= one.score.high
                    errors[one.model].append((abs(one.score.value - truth), covered))
        for kind, found in errors.items():
            error, covered = np.mean(found, axis=0)
            print(f"{name}, {count} {kind} answers: error {error:.3f}, covered {covered:.0%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (known, separation, pruning, placement)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]))
