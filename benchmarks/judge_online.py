"""Replays real rows through each method of learning the weights online.

python -m benchmarks.judge_online DATA [--artifacts DIR]

Closed-book questions come first, where peers tell most, and then summaries, where the judge does.
A harmful dimension rides along throughout: a model prior that is 10 minus the true score. Each
row is scored before its label is seen, and the figures are for the last half of each phase.
"""

import random

import numpy as np
import typer

from benchmarks.judge_peers import DataArgument, held_out, judge_with_peers
from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption
from gateway_plugin.cli.output import print_table
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.composite import DEFAULT_WEIGHTS, combine, shares
from gateway_plugin.judging.weight_learning import METHODS, WeightLearner
from trainers.judges.rows import cap_sources
from trainers.judges.statistics import pearson

PHASES = ("qa_evouna", "sum_frank")
SHOWN = ("judge", "agreement", "model_prior")
Stream = list[tuple[dict[str, float], float]]


def stream(cascade: Cascade, data: DataArgument, name: str) -> Stream:
    rows = cap_sources(held_out(data, name), 400)
    found = [
        ({**verdict.dimensions, "model_prior": 10 - 10 * row.score}, 10 * row.score)
        for row, verdict in zip(rows, judge_with_peers(cascade, rows), strict=True)
    ]
    random.Random(0).shuffle(found)
    return found


def replay(learner: WeightLearner | None, rows: Stream) -> list[str]:
    scores, parts = [], []
    for dimensions, trusted in rows:
        weights = (learner and learner.weights()) or DEFAULT_WEIGHTS
        scores.append(combine(dimensions, weights))
        parts.append([shares(dimensions, weights).get(name, 0.0) for name in SHOWN])
        if learner:
            learner.observe(dimensions, trusted)
    half = len(rows) // 2
    labels = np.array([trusted for _, trusted in rows[half:]])
    figures = [*np.mean(parts[half:], 0), pearson(np.array(scores[half:]), labels)]
    return [f"{figure:.2f}" for figure in figures]


def main(data: DataArgument, artifacts: ArtifactsOption = None) -> None:
    cascade = Store(artifacts).load(JUDGE, Cascade.load)
    streams = {name: stream(cascade, data, name) for name in PHASES}
    learners = {"fixed": None} | {method: WeightLearner(method) for method in METHODS}
    print_table(
        ["method", "phase", *(f"{name} share" for name in SHOWN), "Pearson"],
        [
            [method, name, *replay(learner, rows)]
            for method, learner in learners.items()
            for name, rows in streams.items()
        ],
    )


if __name__ == "__main__":
    typer.run(main)
