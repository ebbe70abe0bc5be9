"""Routing models that the starter does not know: two from scratch, and one added to eight.

Usage: python -m benchmarks.router_new_models [DATA] [--folds N]
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import typer

from benchmarks.router_quality import DataArgument
from gateway_plugin.cli.output import print_table
from gateway_plugin.fileio.jsonlines import read_objects
from gateway_plugin.routing.decision import MAX_QUALITY, Offer
from gateway_plugin.routing.model import RouterModel
from gateway_plugin.routing.router import Router
from trainers.ecc.evaluation import route_all
from trainers.ecc.fitting import fit_router
from trainers.ecc.folds import split
from trainers.ecc.lexicon import fit_static_encoder, starter_vocabulary
from trainers.ecc.new_model import choose_items, profile_model
from trainers.ecc.preparation import subset
from trainers.readers import read_evidence
from trainers.readers.evidence import Evidence, Item

SUBJECTS = ("gsm8k", "squad", "truthfulqa", "bbq")
SKILLED, UNSKILLED = 0.85, 0.25
TRAINING_ITEMS = 300
PROFILING_ITEMS = 100


def trained(evidence: Evidence, seed: int) -> RouterModel:
    encoder = fit_static_encoder(starter_vocabulary(), evidence.prompts)
    return fit_router(evidence, encoder, seed=seed).model


def best_routes(model: RouterModel, names: tuple[str, ...], prompts: list[str]) -> np.ndarray:
    pool = tuple(Offer(name, 1, 1) for name in names)
    return route_all(Router(replace(model, offers=pool)), prompts, MAX_QUALITY)


def opposite_skills(data: Path) -> None:
    """Real questions on two subjects, and simulated models that are each good at one."""
    questions = {
        name: sorted({row["question"] for _, row in read_objects(data / "pool" / f"{name}.jsonl")})
        for name in SUBJECTS
    }
    rows = []
    for seed, pair in enumerate(combinations(SUBJECTS, 2)):
        rng = np.random.default_rng(seed)
        each = min(500, *(len(questions[name]) for name in pair))
        texts = np.concatenate([rng.permutation(questions[name])[:each] for name in pair])
        order = rng.permutation(len(texts))
        prompts, subject = texts[order].tolist(), order // each
        chance = np.where(subject[:TRAINING_ITEMS, None] == [0, 1], SKILLED, UNSKILLED)
        scores = (rng.random(chance.shape) < chance).astype(float)
        items = tuple(Item(str(n), text) for n, text in enumerate(prompts[:TRAINING_ITEMS]))
        model = trained(Evidence(items, pair, scores, scores * np.nan), seed)
        right = best_routes(model, pair, prompts[TRAINING_ITEMS:]) == subject[TRAINING_ITEMS:]
        rows.append((" and ".join(pair), len(right), f"{right.mean():.1%}"))
    print_table(("subjects", "unseen prompts", "routed to the skilled model"), rows)


def leave_one_out(data: Path, folds: int) -> None:
    """Each fold has its own seed."""
    evidence = read_evidence([data / "routing" / "llmrouter.jsonl.gz"])
    names, behind = evidence.models, defaultdict(list)
    for seed, (train, held) in enumerate(split(evidence.items, np.random.default_rng(0))[:folds]):
        seen, unseen = evidence.take(train), evidence.take(held)

        def points(model: RouterModel, unseen: Evidence = unseen) -> float:
            picks = best_routes(model, names, unseen.prompts)
            return 100 * float(unseen.scores[np.arange(len(picks)), picks].mean())

        retrained, everything = points(trained(seen, seed)), np.arange(len(train))
        for column, name in enumerate(names):
            rest = trained(subset(seen, everything, np.delete(np.arange(len(names)), column)), seed)
            chosen = np.array(choose_items(rest, seen.prompts, PROFILING_ITEMS, seed))
            drawn = np.random.default_rng(seed).permutation(len(train))[:PROFILING_ITEMS]
            added = (profile_model(rest, seen.take(rows), name) for rows in (chosen, drawn))
            behind[name].append([retrained - points(model) for model in added])
    means = {name: np.mean(found, axis=0) for name, found in behind.items()}
    means["mean"] = np.mean(list(means.values()), axis=0)
    print_table(
        ("added back", "points behind retraining", "with random items"),
        ((name, f"{chosen:.2f}", f"{drawn:.2f}") for name, (chosen, drawn) in means.items()),
    )


def main(data: DataArgument, folds: int = 3) -> None:
    opposite_skills(data)
    if folds:
        leave_one_out(data, folds)


if __name__ == "__main__":
    typer.run(main)
