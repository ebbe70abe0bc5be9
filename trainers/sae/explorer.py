"""The report as one HTML page, with each concept's examples and the tokens on which it fires."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.profiles.tokens import TokenizedPrompt
from trainers.reports.figures import new_figure
from trainers.reports.page import write_page
from trainers.reports.progress import progress
from trainers.sae.benchmark_gaps import CoverageProfile, overlap
from trainers.sae.concept_stats import strongest
from trainers.sae.encoder import PromptEncoder
from trainers.sae.model_gaps import GapFinder
from trainers.sae.report import Report
from trainers.sae.traffic import requirement

_MOST_CONCEPTS = 2048
_MOST_ON_MAP = 30
_EXAMPLES = 3

# What to call a text, the text, and the model's score on it.
Example = tuple[str, str, float | None]


def write_explorer(path: Path, report: Report, finder: GapFinder, encoder: PromptEncoder) -> None:
    shown = _shown(report)
    texts, examples = _marked(_examples(report, finder, shown), encoder)
    profiles = [report.suite, *(report.benchmarks if len(report.benchmarks) > 1 else ())]
    gaps = {gap.concept: gap for gap in report.gaps}
    concepts = [
        {
            "number": number,
            "label": report.concepts[number].label,
            "words": report.concepts[number].words,
            "gap": (gap := gaps.get(number)) and asdict(gap),
            "examples": examples[number],
        }
        for number in shown
    ]
    write_page(
        path,
        Path(__file__).with_name("explorer.html"),
        report=report,
        requirement=requirement(report.uncovered or ()),
        heat_map=_heat_map(report.benchmarks) if len(report.benchmarks) > 1 else None,
        data={
            "concepts": concepts,
            "texts": texts,
            "views": [_view(one, shown) for one in profiles],
        },
    )


def _shown(report: Report) -> list[int]:
    """The concepts to show: gaps, worst first, then the rest, up to a limit."""
    compared = (*report.comparison.behind, *report.comparison.ahead) if report.comparison else ()
    covered = np.argsort(-report.suite.coverage, kind="stable")
    order = [
        *(gap.concept for gap in (*report.gaps, *compared)),
        *report.suite.missing[: _MOST_CONCEPTS // 4],
        *covered[report.suite.coverage[covered] > 0].tolist(),
    ]
    return list(dict.fromkeys(order))[:_MOST_CONCEPTS]


def _examples(report: Report, finder: GapFinder, shown: Sequence[int]) -> dict[int, list[Example]]:
    """Each concept's examples. A missing concept shows the prompts that it was learnt from."""
    suite, columns = finder.suite, sparse.csc_array(finder.activations)
    scores = _plain(suite.scores_of(report.model)) if report.model else [None] * len(suite.items)
    row_of = {item.id: row for row, item in reversed(list(enumerate(suite.items)))}
    failed = {gap.concept: [row_of[one] for one in gap.examples] for gap in report.gaps}
    missing = set(report.suite.missing)
    examples: dict[int, list[Example]] = {}
    for number in shown:
        if number in missing:
            excerpts = report.concepts[number].excerpts
            examples[number] = [("not in the suite", text, None) for text in excerpts]
        else:
            rows = failed.get(number) or strongest(columns, number, _EXAMPLES).tolist()
            items = ((suite.items[row], scores[row]) for row in rows)
            examples[number] = [(item.id, item.prompt, score) for item, score in items]
    return examples


def _marked(
    examples: Mapping[int, Sequence[Example]], encoder: PromptEncoder
) -> tuple[list[str], dict[int, list[dict[str, object]]]]:
    """Each text once, and each concept's examples with `[start, end, strength]` for its tokens."""
    wanted = defaultdict(list)
    for number, own in examples.items():
        for _, prompt, _ in own:
            wanted[prompt].append(number)
    prompts = list(wanted)
    tokens = list(map(encoder.tokenize, prompts))
    marks = {}
    with progress("marking examples", len(prompts)) as advance:
        for index, codes in encoder.codes(tokens):
            for number in wanted[prompts[index]]:
                spans = _spans(tokens[index], codes[:, number])
                marks[prompts[index], number] = {"text": index, "marks": spans}
            advance(1)
    return [one.text for one in tokens], {
        number: [{"id": id, "score": score, **marks[prompt, number]} for id, prompt, score in own]
        for number, own in examples.items()
    }


def _spans(tokens: TokenizedPrompt, strengths: Floats) -> list[tuple[float, ...]]:
    spans = tokens.spans[tokens.kept].tolist()
    return [
        (*spans[token], round(float(strengths[token] / strengths.max()), 2))
        for token in np.flatnonzero(strengths)
    ]


def _view(profile: CoverageProfile, shown: Sequence[int]) -> dict[str, object]:
    standing = {
        **dict.fromkeys(profile.under_represented, "under-represented"),
        **dict.fromkeys(profile.over_represented, "over-represented"),
        **dict.fromkeys(profile.missing, "missing"),
        **dict.fromkeys(profile.in_scope or (), "missing, in scope"),
    }
    return {
        "name": f"{profile.name} ({profile.items} items)",
        "coverage": _plain(profile.coverage[shown]),
        "performance": _plain(profile.performance[shown]),
        "standing": [standing.get(number, "") for number in shown],
    }


def _plain(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else round(value, 3) for value in values.tolist()]


def _heat_map(benchmarks: Sequence[CoverageProfile]) -> Figure:
    largest = sorted(benchmarks, key=lambda benchmark: -benchmark.items)[:_MOST_ON_MAP]
    similarity, names = overlap(largest), [benchmark.name[:30] for benchmark in largest]
    side = 3 + 0.36 * len(names)
    figure, axes = new_figure(side, side)
    axes.imshow(similarity, cmap="Blues", vmin=0, vmax=1)
    axes.grid(False)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    for (row, column), value in np.ndenumerate(similarity):
        colour = "white" if value > 0.6 else "black"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, color=colour)
    return figure
