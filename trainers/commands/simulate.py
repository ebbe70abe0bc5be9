"""`assay simulate`."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, ConfigOption, JsonOption, SeedOption
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.config import load_config
from gateway_plugin.config.network import ConsensusRule
from gateway_plugin.errors import InvalidInput
from gateway_plugin.judging.cascade import Cascade
from trainers.commands.options import ColumnOption, check_output
from trainers.judges.rows import read_judged
from trainers.reports.progress import note, progress
from trainers.simulation.evaluators import Attack, Trial, sweep
from trainers.simulation.nodes import Earnings, judge_prompts, simulate_nodes
from trainers.simulation.report import write_report

_SHOWN_SHARE = 0.3
_REQUESTS_FOR_A_ROUND = 5


def simulate(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Rows of query, output and score.")
    ],
    report: Annotated[
        Path, typer.Option(metavar="FILE", help="The page of plots to write.")
    ] = Path("simulation.html"),
    rounds: Annotated[int, typer.Option(min=10, help="Rounds for each rule and attack.")] = 1000,
    honest_noise: Annotated[
        float, typer.Option(help="An honest vote's standard deviation, in points.")
    ] = 0.5,
    config: ConfigOption = None,
    artifacts: ArtifactsOption = None,
    columns: ColumnOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Replay scored answers with lying evaluators and cheating nodes, under your configuration."""
    if not 0 <= honest_noise <= 10:
        raise InvalidInput("--honest-noise is from 0 to 10")
    check_output(report, [*files, config])
    settings = load_config(config)
    rows = read_judged(files, columns)
    cascade = Store(artifacts).load(JUDGE, Cascade.load)
    rng = random.Random(seed)
    requests = _REQUESTS_FOR_A_ROUND * rounds
    # An honest node gives the best answer that the data has for each query.
    best = {row.query: row.output for row in sorted(rows, key=lambda row: row.score)}
    nodes = simulate_nodes(judge_prompts(best, cascade, rng), requests, settings, seed)

    truths = [10 * row.score for row in rng.choices(rows, k=rounds)]
    trials = []
    with progress("attacks", len(Attack)) as advance:
        for attack in Attack:
            trials += sweep(truths, attack, honest_noise, settings.network, seed)
            advance(1)
    run = {"rounds": rounds, "requests": requests, "files": [file.name for file in files]}
    write_report(report, trials, nodes, judge=cascade.version, **run)
    note(f"the plots are in {report}")
    if as_json:
        print_json({"evaluators": trials, "nodes": nodes})
    else:
        _print_tables(trials, nodes, settings.network.consensus.rule)


def _print_tables(trials: Sequence[Trial], nodes: Sequence[Earnings], rule: ConsensusRule) -> None:
    shown = {(one.attack, one.rule): one for one in trials if one.share == _SHOWN_SHARE}
    print(f"Consensus error with {_SHOWN_SHARE:.0%} malicious evaluators")
    print_table(
        ["attack", *ConsensusRule, f"attacker's pay ({rule})"],
        [
            [
                attack,
                *(f"{shown[attack, each].error:.2f}" for each in ConsensusRule),
                f"{shown[attack, rule].attacker_pay:.0%}",
            ]
            for attack in Attack
        ],
    )
    print("\nOne owner against three honest ones")
    print_table(
        ["strategy", "answers", "budget", "of honest pay"],
        [
            [one.strategy, *map("{:.1%}".format, (one.traffic, one.budget, one.of_honest_pay))]
            for one in nodes
        ],
    )
