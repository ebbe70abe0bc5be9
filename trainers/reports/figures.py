"""Figures in the reports' style."""

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def new_figure(width: float = 7.5, height: float = 4.5) -> tuple[Figure, Axes]:
    # Labels hold prices and users' names, in which `$` must not start a formula.
    matplotlib.rcParams["text.parse_math"] = False
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return figure, axes
