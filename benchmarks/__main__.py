"""`make bench`: measures each row beside its peer, and writes the results into the docs."""

import re
import sys
from pathlib import Path

from benchmarks import cascade, decision, scaling
from benchmarks.gateway import faults, speed
from benchmarks.ratio import HEADER, Bound
from trainers.reports.figures import new_figure

DOCS = Path(__file__).parents[1] / "docs"
PAGE = DOCS / "performance.md"


def fill(section, lines):
    """Replace what stands between the section's two markers."""
    text = "\n".join([f"<!-- {section} -->", *lines, "<!-- end -->"])
    pattern = re.compile(f"<!-- {section} -->.*?<!-- end -->", re.DOTALL)
    PAGE.write_text(pattern.sub(lambda _: text, PAGE.read_text("utf-8")), "utf-8")
    print(text, flush=True)


def plot(ratios):
    figure, axes = new_figure(9, 0.32 * len(ratios) + 1)
    labels = [f"{one.measure} / {one.peer}".replace("`", "") for one in ratios]
    colours = ["#0f7b6c" if one.margin >= 1 else "#c2410c" for one in ratios]
    axes.barh(labels, [one.margin - 1 for one in ratios], left=1, color=colours)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xticks=[0.5, 1, 2, 4, 8], xlabel="Times better than the target")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.invert_yaxis()
    figure.savefig(DOCS / "images" / "performance.png", dpi=90)


def run_speed(data):
    ratios = [ratio for module in (speed, decision, cascade) for ratio in module.measure(data)]
    own = [ratio for ratio in ratios if not isinstance(ratio, Bound)]
    bounds = [ratio.row() for ratio in ratios if isinstance(ratio, Bound)]
    fill("speed", [HEADER, *(ratio.row() for ratio in own)])
    fill("bounds", [HEADER.replace("Assay", "Only deciding"), *bounds])
    plot(own)


def run_scaling(data):
    fill("scaling", scaling.measure(data))


def run_faults(data):
    rows = [f"| {trial} | {result} |" for trial, result in faults.measure(data)]
    fill("faults", ["| Trial | Result |", "|---|---|", *rows])


if __name__ == "__main__":
    sections = {"speed": run_speed, "scaling": run_scaling, "faults": run_faults}
    for name in sys.argv[2:] or sections:
        sections[name](Path(sys.argv[1]))
