"""Checks the gap analysis on MMLU-Pro: python -m benchmarks.sae_gaps WORK [DATA]

Three autoencoders are trained into WORK, unless they are there from an earlier run.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from gateway_plugin.artifacts.artifact import SAE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.commands.sae import DEFAULT_ENCODER
from trainers.sae.artifact import SaeArtifact
from trainers.sae.benchmark_gaps import profile_suite
from trainers.sae.encoder import PromptEncoder
from trainers.sae.model_gaps import Baseline, GapFinder
from trainers.sae.scores import across_benchmarks, coverage, performance
from trainers.sae.suite import Suite, read_suite
from trainers.sae.traffic import find_uncovered, requirement

MODELS = ("gemini-1.5-pro-002", "Meta-Llama-3.1-70B-Instruct", "mathstral-7B")
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
DECODER_PROMPTS = 300


def trained(folder: Path, suite: Suite, encoder: str, seed: int) -> SaeArtifact:
    store = Store(folder)
    if not store.versions(SAE):
        from trainers.sae.training import Recipe, train_sae

        with tempfile.TemporaryDirectory() as scratch:
            train_sae(suite, Recipe(encoder, seed=seed), Path(scratch)).publish(store)
    sae = store.load(SAE, SaeArtifact.load)
    print(folder.name, sae.provenance.metrics)
    return sae


def part(suite: Suite, rows: Ints) -> Suite:
    return Suite(tuple(suite.items[row] for row in rows), suite.models, suite.scores[rows])


def finder_for(sae: SaeArtifact, suite: Suite) -> GapFinder:
    return GapFinder(suite, sae.activations_of(suite.prompts), sae.concepts)


def with_scores(finder: GapFinder, scores: Floats) -> GapFinder:
    """One model, and no task labels."""
    items = tuple(replace(item, task="") for item in finder.suite.items)
    return replace(finder, suite=Suite(items, ("model",), scores[:, None]))


def planted(finder: GapFinder, rng: np.random.Generator) -> None:
    """Three in four of the strongest model's answers on one subject are made wrong."""
    suite = finder.suite
    subject_of = {item.id: item.task for item in suite.items}
    for place, subject in enumerate(suite.benchmark_names):
        inside = suite.benchmarks == place
        scores = np.where(inside & (rng.random(len(inside)) < 0.75), 0, suite.scores_of(MODELS[0]))
        gaps = with_scores(finder, scores).gaps("model")
        hits = [np.mean([subject_of[one] == subject for one in gap.examples]) for gap in gaps[:5]]
        strengths = finder.activations[:, [gap.concept for gap in gaps[:5]]].toarray()
        touched = (strengths >= [gap.threshold for gap in gaps[:5]]).any(1)
        print(
            f"planted {subject}: examples from it {hits[0]:.0%} in the top gap, "
            f"{np.mean(hits):.0%} in the top five; these touch {touched[inside].mean():.0%} of it "
            f"and {touched[~inside].mean():.0%} of the rest; {gaps[0].label}"
        )


def planted_law(finder: GapFinder) -> None:
    """A sample this small shows only a gross weakness, so every answer on law is made wrong."""
    suite = finder.suite
    law = suite.benchmarks == suite.benchmark_names.index("law")
    gaps = with_scores(finder, np.where(law, 0, suite.scores_of(MODELS[0]))).gaps("model")
    print("the decoder, failing law:", [gap.label for gap in gaps])


def chance(finder: GapFinder, rng: np.random.Generator, runs: int = 100) -> None:
    rates = rng.uniform(0.1, 0.9, runs)
    draws = (rng.random(len(finder.suite.items)) < rate for rate in rates)
    alarms = sum(bool(with_scores(finder, draw.astype(float)).gaps("model")) for draw in draws)
    print(f"random scores: some gap in {alarms} of {runs} runs")


def removed(finder: GapFinder) -> None:
    suite = finder.suite
    home = coverage(finder.activations, suite.benchmarks).argmax(0)
    for place, subject in [(-1, "nothing"), *enumerate(suite.benchmark_names)]:
        rows = np.flatnonzero(suite.benchmarks != place)
        rest, activations = part(suite, rows), finder.activations[rows]
        missing = profile_suite(rest, activations, finder.concepts, rest.scores[:, 0])[0].missing
        first = finder.concepts[missing[0]].label if missing else ""
        own = np.sum(home[missing] == place)
        print(f"without {subject}: {len(missing)} missing, {own} most covered by it; {first}")


def subsampling(finder: GapFinder, benchmarks: Ints, rng: np.random.Generator) -> None:
    scores, draws = finder.suite.scores_of(MODELS[1]), []
    for _ in range(100):
        rows = rng.permutation(len(scores))[: round(0.8 * len(scores))]
        kept = finder.activations[rows], benchmarks[rows]
        draws.append([*map(across_benchmarks, (performance(*kept, scores[rows]), coverage(*kept)))])
    on_performance, on_coverage = np.nanmean(np.nanstd(draws, 0, ddof=1), 1)
    print(
        f"subsampling, {finder.activations.shape[1]} concepts, {benchmarks.max() + 1} benchmarks: "
        f"SD {on_performance:.4f} of performance, {on_coverage:.4f} of coverage"
    )


def ablation(finder: GapFinder, rng: np.random.Generator) -> None:
    """Concepts are ranked on half of the items, and a tenth of the other half is then removed."""
    seen, unseen = np.array_split(rng.permutation(len(finder.suite.items)), 2)
    ranked_on, tested_on = finder.activations[seen], finder.activations[unseen]
    moves = []
    for scores in finder.suite.scores.T:
        order = np.argsort(performance(ranked_on, np.zeros_like(seen), scores[seen])[0])
        loads = (tested_on[:, concepts].sum(1) for concepts in (order[:50], order[-50:]))
        kept = (unseen[np.argsort(-load)[len(unseen) // 10 :]] for load in loads)
        moves.append([np.nanmean(scores[rows]) - np.nanmean(scores[unseen]) for rows in kept])
    worst, best = np.transpose(moves)
    print(
        f"ablation, {len(moves)} models: without the worst concepts' items {worst.mean():+.3f} "
        f"(up for {np.sum(worst > 0)}), without the best's {best.mean():+.3f} "
        f"(down for {np.sum(best < 0)})"
    )


def agreement(name: str, first: GapFinder, second: GapFinder) -> None:
    """Each concept of `second` is paired with the concept of `first` that fires most like it."""
    unit = [one.activations.toarray() for one in (first, second)]
    unit = [(one - one.mean(0)) / (one.std(0) + 1e-12) for one in unit]
    twin = (unit[1].T @ unit[0]).argmax(1)
    together = np.zeros(len(first.suite.items), int)
    for model in MODELS:
        scores = first.suite.scores_of(model)
        mine, theirs = (performance(f.activations, together, scores)[0] for f in (first, second))
        both = ~np.isnan(theirs)
        gaps = {gap.concept for gap in first.gaps(model)}
        shared = [twin[gap.concept] in gaps for gap in second.gaps(model)[:20]]
        print(
            f"{name}, {model}: r = {np.corrcoef(mine[twin][both], theirs[both])[0, 1]:.2f}; "
            f"{sum(shared)} of the top {len(shared)} gaps are gaps of their twin"
        )


def traffic(sae: SaeArtifact, suite: Suite, other: Suite) -> None:
    """Of the traffic, only the programming tasks are new; law is over-asked, but covered."""
    shuffled = [suite.items[row] for row in np.random.default_rng(0).permutation(len(suite.items))]
    law = [item for item in shuffled[1000:] if item.task == "law"]
    code = [item for item in other.items if item.task == "mbpp"]
    live = [*shuffled[800:900], *law[:50], *code[:50]]
    found = find_uncovered(live, shuffled[:800], PromptEncoder(sae.space, live), 0.05, 0)
    print(f"traffic: {len(found)} concepts uncovered\n{requirement(found)}")


def findings(finder: GapFinder) -> None:
    for model in MODELS:
        for baseline in (Baseline.OVERALL, Baseline.PEERS):
            gaps = replace(finder, baseline=baseline).gaps(model)
            print(f"{model}, {baseline} baseline: {len(gaps)} gaps")
            for gap in gaps[:3]:
                interval = f"{gap.low:.2f} to {gap.high:.2f}"
                print(f"  {gap.label}: {gap.score:.2f} ({interval}), not {gap.expected:.2f}")


def main(work: Path, data: Path) -> None:
    rng = np.random.default_rng(0)
    suite = read_suite([data / "routing" / "mmlu_pro.jsonl.gz"])
    sample = part(suite, rng.permutation(len(suite.items))[:DECODER_PROMPTS])
    sae = trained(work / "default", suite, DEFAULT_ENCODER, 0)
    reseeded = trained(work / "reseeded", suite, DEFAULT_ENCODER, 1)
    decoder = trained(work / "decoder", sample, DECODER, 0)
    finder = finder_for(sae, suite)

    findings(finder)
    planted(finder, rng)
    chance(finder, rng)
    removed(finder)
    subsampling(finder, suite.benchmarks, rng)
    subsampling(finder, np.zeros_like(suite.benchmarks), rng)
    ablation(finder, rng)
    agreement("another seed", finder, finder_for(reseeded, suite))
    planted_law(finder_for(decoder, sample))
    agreement("the decoder", finder_for(sae, sample), finder_for(decoder, sample))
    traffic(sae, suite, read_suite([data / "routing" / "llmrouter.jsonl.gz"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else os.environ["ASSAY_DATA"]))
