"""The simulation's page: a plot of each rule under each attack, and what each strategy earns."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gateway_plugin.config.network import ConsensusRule
from trainers.reports.figures import new_figure
from trainers.reports.page import write_page
from trainers.simulation.evaluators import Attack, Trial
from trainers.simulation.nodes import Earnings


def write_report(
    path: Path, trials: Sequence[Trial], nodes: Sequence[Earnings], **run: object
) -> None:
    figures = {
        attack: [
            _plot([one for one in trials if one.attack is attack], measure, label)
            for measure, label in (
                ("error", "distance from the true score"),
                ("attacker_pay", "an attacker's pay over an honest evaluator's"),
            )
        ]
        for attack in Attack
    }
    write_page(path, Path(__file__).with_name("report.html"), figures=figures, nodes=nodes, **run)


def _plot(trials: Sequence[Trial], measure: str, label: str) -> Figure:
    figure, axes = new_figure(5.2, 3.6)
    # Hollow markers of different shapes, since the paper's rule lies right on top of the mean.
    for rule, marker in zip(ConsensusRule, "s^vxo", strict=True):
        own = [one for one in trials if one.rule is rule and getattr(one, measure) is not None]
        values = [getattr(one, measure) for one in own]
        axes.plot(
            [one.share for one in own], values, marker=marker, fillstyle="none", label=rule.value
        )
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="malicious evaluators", ylabel=label, ylim=(0, None))
    axes.legend(frameon=False, fontsize="small")
    return figure
