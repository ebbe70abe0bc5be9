"""Trains a third network above the starter's two, on few enough rows for one core, and measures it.

python -m benchmarks.judge_top_tier DATA STORE [--backbone NAME]
"""

from dataclasses import replace
from pathlib import Path

import typer

from benchmarks.judge_peers import DataArgument
from benchmarks.judge_speed import SETS
from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.output import print_table
from trainers.judges.backbones import RECIPES
from trainers.judges.evaluation import CascadeEvaluator
from trainers.judges.publishing import PublishOptions, publish_tier
from trainers.judges.report import tables
from trainers.judges.rows import Split, cap_sources, of_split, read_judged
from trainers.judges.training import train_network

ROWS_OF_A_SET = {Split.TRAIN: 60, Split.VALIDATION: 110, Split.TEST: 150}


def main(
    data: DataArgument,
    store: Path,
    backbone: str = "distilbert/distilbert-base-cased-distilled-squad",
) -> None:
    rows = read_judged([data / "judging" / f"{name}.jsonl.gz" for name in SETS])
    learnt, checked, tested = (
        cap_sources(of_split(rows, part), n) for part, n in ROWS_OF_A_SET.items()
    )
    recipe = replace(RECIPES["deberta"], backbone=backbone, batch_size=8, cheat_share=0.5)
    trained = train_network(recipe, [learnt + cap_sources(checked, 8)], store / ".checkpoints")
    starter = Store(store).versions(JUDGE)[-1]
    published = publish_tier(trained, checked, starter, Store(store), PublishOptions())
    for table in tables(CascadeEvaluator(published).evaluate(tested, pairs=16, seed=0)):
        print_table(table.header, table.rows)


if __name__ == "__main__":
    typer.run(main)
