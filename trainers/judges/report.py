"""Shows an evaluation: as tables in the terminal, and as a page with the cost-correlation plot."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from trainers.judges.evaluation import CASCADE, Evaluation
from trainers.reports.figures import new_figure
from trainers.reports.page import write_page


@dataclass(frozen=True)
class Table:
    """One table of the report."""

    title: str
    header: list[str]
    rows: list[list[object]]


def tables(found: Evaluation) -> list[Table]:
    tiers = [name for name in found.traffic["honest"].pearson if name != CASCADE]
    return [
        Table(
            "Pearson correlation with the labels, and 95% intervals",
            ["file", "rows", CASCADE, "length alone", "beyond length", *tiers, "coverage"],
            [
                [
                    *(name, each.rows, each.pearson[CASCADE], each.length_only, each.beyond_length),
                    *(f"{each.pearson[tier].value:.3f}" for tier in tiers),
                    f"{each.coverage.value:.1%}",
                ]
                for name, each in found.sources.items()
            ],
        ),
        Table(
            "Share of labels inside the 90% interval",
            ["rows", "coverage"],
            [[sum(each.rows for each in found.sources.values()), found.coverage]],
        ),
        Table(
            "Share of pairs in which a good answer beats the cheat",
            ["kind", "share"],
            [[kind, share] for kind, share in found.cheats.items()],
        ),
        Table(
            f"The cascade against always running {tiers[-1]}",
            ["traffic", "ms a row", f"{tiers[-1]} ms", "saved", "Pearson lost"],
            [
                [
                    name,
                    *(f"{each.milliseconds[tier]:.1f}" for tier in (CASCADE, tiers[-1])),
                    f"{each.saved:.0%}",
                    f"{each.loss:.3f}",
                ]
                for name, each in found.traffic.items()
            ],
        ),
    ]


def write_report(found: Evaluation, path: Path) -> None:
    template = Path(__file__).with_name("report.html")
    write_page(path, template, found=found, tables=tables(found), plot=_plot(found))


def _plot(found: Evaluation) -> Figure:
    figure, axes = new_figure()
    for label, traffic in found.traffic.items():
        points = {name: (traffic.milliseconds[name], r) for name, r in traffic.pearson.items()}
        tiers = [point for name, point in points.items() if name != CASCADE]
        (line,) = axes.plot(*zip(*tiers, strict=True), marker="o", label=f"{label} traffic")
        axes.plot(*points[CASCADE], marker="*", markersize=15, color=line.get_color())
        for name, point in points.items():
            shift = (6, 6) if name == CASCADE else (6, -12)
            axes.annotate(name, point, xytext=shift, textcoords="offset points")
    axes.set(xscale="log", xlabel="CPU milliseconds a row", ylabel="Pearson, mean over the files")
    axes.margins(0.12)
    axes.legend()
    return figure
