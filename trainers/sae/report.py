"""Everything that `assay gaps` finds, gathered once for the tables, the JSON and the explorer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gateway_plugin.profiles.gaps import Gap
from trainers.llm import Client
from trainers.sae.artifact import Concept
from trainers.sae.benchmark_gaps import CoverageProfile, overlap, profile_suite
from trainers.sae.labelling import MOST_LISTED, Theme, group_themes, label_concepts, pick_in_scope
from trainers.sae.model_gaps import Baseline, Comparison, GapFinder
from trainers.sae.traffic import Uncovered, requirement, topics

FORMAT_VERSION = 1
LISTED = 10


@dataclass(frozen=True)
class Report:
    """The findings of `assay gaps`. `uncovered` is None where no traffic was given."""

    concepts: Sequence[Concept]
    suite: CoverageProfile
    benchmarks: Sequence[CoverageProfile]
    model: str | None
    baseline: Baseline
    gaps: Sequence[Gap]
    comparison: Comparison | None
    uncovered: Sequence[Uncovered] | None
    themes: Sequence[Theme] = ()


def build_report(
    finder: GapFinder, model: str | None, other: str | None, uncovered: Sequence[Uncovered] | None
) -> Report:
    suite = finder.suite
    scores = suite.scores_of(model) if model else np.full(len(suite.items), np.nan)
    return Report(
        finder.concepts,
        *profile_suite(suite, finder.activations, finder.concepts, scores),
        model,
        finder.baseline,
        finder.gaps(model) if model else (),
        finder.compare(model, other) if model and other else None,
        uncovered,
    )


async def explain(report: Report, client: Client) -> Report:
    """Have an LLM label the concepts that head the lists, group the gaps, and judge scope."""
    async with client:
        concepts = await label_concepts(client, report.concepts, _prominent(report))
        leading = {gap.concept: concepts[gap.concept].label for gap in report.gaps[:MOST_LISTED]}
        themes = await group_themes(client, leading)
        suite, *benchmarks = await pick_in_scope(
            client, [report.suite, *report.benchmarks], concepts
        )
        uncovered = report.uncovered and await _label_topics(client, report.uncovered)

    def relabel(gaps: Sequence[Gap]) -> tuple[Gap, ...]:
        return tuple(replace(gap, label=concepts[gap.concept].label) for gap in gaps)

    if compared := report.comparison:
        compared = replace(compared, behind=relabel(compared.behind), ahead=relabel(compared.ahead))
    return replace(
        report,
        concepts=concepts,
        suite=suite,
        benchmarks=benchmarks,
        gaps=relabel(report.gaps),
        comparison=compared,
        uncovered=uncovered,
        themes=themes,
    )


def as_json(report: Report, version: str) -> dict[str, object]:
    """The report as JSON. A concept's number indexes `concepts`, `coverage` and `performance`."""
    return {
        "format_version": FORMAT_VERSION,
        "artifact_version": version,
        "model": report.model,
        "baseline": report.baseline,
        "model_gaps": report.gaps,
        "themes": [theme.model_dump() for theme in report.themes],
        "comparison": report.comparison,
        "traffic": None if report.uncovered is None else _traffic(report.uncovered),
        "suite": report.suite,
        "benchmarks": report.benchmarks,
        "overlap": overlap(report.benchmarks),
        "concepts": [
            {"label": concept.label, "labelled_by": concept.labelled_by, "words": concept.words}
            for concept in report.concepts
        ],
    }


def _traffic(uncovered: Sequence[Uncovered]) -> dict[str, object]:
    listed = [
        {
            "label": one.description.label,
            "examples": one.examples,
            "share": one.share,
            "q_value": one.q_value,
        }
        for one in uncovered
    ]
    return {"uncovered": listed, "requirement": requirement(uncovered)}


def _prominent(report: Report) -> set[int]:
    gaps, suite = list(report.gaps[:MOST_LISTED]), report.suite
    if report.comparison:
        gaps += [*report.comparison.behind[:LISTED], *report.comparison.ahead[:LISTED]]
    lists = (suite.missing, suite.under_represented, suite.over_represented)
    return {gap.concept for gap in gaps} | {number for one in lists for number in one[:LISTED]}


async def _label_topics(client: Client, uncovered: Sequence[Uncovered]) -> list[Uncovered]:
    leading = [uncovered.index(topic) for topic in topics(uncovered)]
    labelled = await label_concepts(client, [one.description for one in uncovered], leading)
    return [replace(one, description=new) for one, new in zip(uncovered, labelled, strict=True)]
