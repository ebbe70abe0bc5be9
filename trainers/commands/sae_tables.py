"""A report for the terminal: the head of each list. JSON and the explorer have the rest."""

import math
from collections.abc import Iterable, Sequence

from gateway_plugin.cli.output import print_table
from gateway_plugin.profiles.gaps import Gap
from trainers.sae.benchmark_gaps import CoverageProfile
from trainers.sae.report import LISTED, Report
from trainers.sae.traffic import Uncovered, requirement


def print_report(report: Report) -> None:
    if report.model:
        _print_gaps(f"Gaps of {report.model}", report.gaps, "score")
    if report.themes:
        themes = [(theme.name, _labels(report, theme.concepts)) for theme in report.themes]
        _section("Themes", ("theme", "concepts"), themes)
    if compared := report.comparison:
        _print_gaps(f"Worse than usual against {compared.other}", compared.behind, "lead")
        _print_gaps(f"Better than usual against {compared.other}", compared.ahead, "lead")
    suite = report.suite
    for title, numbers in (
        ("Missing from the suite", suite.missing),
        ("Under-represented", suite.under_represented),
        ("Over-represented", suite.over_represented),
    ):
        rows = [(one, report.concepts[one].label, f"{suite.coverage[one]:.2f}") for one in numbers]
        _section(title, ("concept", "label", "coverage"), rows)
    _print_benchmarks(report)
    if report.uncovered is not None:
        _print_traffic(report.uncovered)


def _print_gaps(title: str, gaps: Sequence[Gap], measure: str) -> None:
    header = ("concept", "label", measure, "95% interval", "expected", "items", "q", "example")
    rows = [
        (
            gap.concept,
            gap.label,
            f"{gap.score:.2f}",
            f"{gap.low:.2f} to {gap.high:.2f}",
            f"{gap.expected:.2f}",
            f"{gap.items:.0f}",
            f"{gap.q_value:.0e}",
            "".join(gap.examples[:1]),
        )
        for gap in gaps
    ]
    _section(title, header, rows)


def _print_benchmarks(report: Report) -> None:
    def row(benchmark: CoverageProfile) -> tuple[object, ...]:
        score = "" if math.isnan(benchmark.score) else f"{benchmark.score:.2f}"
        leaning = _labels(report, benchmark.over_represented[:1])
        return benchmark.name, benchmark.items, score, len(benchmark.missing), leaning

    print("Benchmarks")
    print_table(("benchmark", "items", "score", "missing", "leans on"), map(row, report.benchmarks))
    print()
    if any(benchmark.in_scope is not None for benchmark in report.benchmarks):
        rows = [
            (one.name, _labels(report, one.in_scope)) for one in report.benchmarks if one.in_scope
        ]
        _section("Missing, and within the benchmark's scope", ("benchmark", "concepts"), rows)


def _print_traffic(uncovered: Sequence[Uncovered]) -> None:
    rows = [(one.description.label, f"{one.share:.1%}", one.examples[0]) for one in uncovered]
    _section("In traffic, and not covered", ("label", "of traffic", "example"), rows)
    if uncovered:
        print(f"Requirement for assay build-benchmark\n{requirement(uncovered)}")


def _labels(report: Report, numbers: Iterable[int]) -> str:
    return "; ".join(report.concepts[number].label for number in numbers)


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    count = f"the first {LISTED} of {len(rows)}" if len(rows) > LISTED else len(rows) or "none"
    print(f"{title}: {count}")
    if rows:
        print_table(header, rows[:LISTED])
    print()
