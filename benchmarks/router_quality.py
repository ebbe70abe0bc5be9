"""The router on each public set, by nested cross-validation: `assay eval router`.

Usage: python -m benchmarks.router_quality [DATA] [--only SET] [--encoder NAME] [--plot FILE]
"""

from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.cli.output import print_table
from gateway_plugin.config.prices import read_prices
from gateway_plugin.routing.decision import Offer
from trainers.ecc.evaluation import cross_validate
from trainers.ecc.outcomes import tabulate_outcomes
from trainers.ecc.preparation import STATIC, encoder_factory, subset, usable_subset
from trainers.ecc.report import frontier_figure, gain_sentence, method_table
from trainers.readers import read_evidence
from trainers.readers.evidence import Evidence

SETS = (
    "routing/llmrouter",
    "routing/zeroeval",
    "routing/mmlu_pro",
    "routing/routellm_mmlu",
    "routing/routellm_gsm8k",
    "routing/alpacaeval2",
    "battles/mtbench_human",
)
DataArgument = Annotated[Path, typer.Argument(envvar="ASSAY_DATA")]


def made_up_prices(evidence: Evidence) -> list[Offer]:
    """For a set with no prices, so that the dial has a trade to make: better models cost more."""
    ranks = tabulate_outcomes(evidence).scores.mean(axis=0).argsort().argsort()
    prices = (0.1 * 30 ** (ranks / ranks.max())).tolist()
    return [Offer(name, cost, 3 * cost) for name, cost in zip(evidence.models, prices, strict=True)]


def main(
    data: DataArgument, only: str = "", encoder: str = STATIC, plot: Path | None = None
) -> None:
    for name in SETS:
        if only not in name:
            continue
        evidence = read_evidence([data / f"{name}.jsonl.gz"])
        evidence = subset(evidence, *usable_subset(evidence))
        prices = data / f"{name}.prices.csv"
        offers = read_prices(prices) if prices.exists() else made_up_prices(evidence)
        with encoder_factory(encoder, evidence) as make_encoder:
            evaluation = cross_validate(evidence, offers, make_encoder)
        print(f"\n{name}: best single model {evaluation.best_model}, {evaluation.best_score:.3f}")
        rows = [
            [e.dial, f"{e.quality:.3f}", f"{e.points:+.1f}", f"{e.cost:.3f}"]
            for e in evaluation.dial
        ]
        print_table(["dial", "quality", "points", "cost"], rows)
        methods = method_table(evaluation)
        print_table(methods.header, methods.rows)
        print(gain_sentence(evaluation), flush=True)
        if plot:
            frontier_figure(evaluation).savefig(plot, dpi=100)


if __name__ == "__main__":
    typer.run(main)
