"""`assay train router` and `assay eval router`."""

from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, JsonOption, SeedOption
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.cli.route import PricesOption
from gateway_plugin.prices import read_prices
from trainers.ecc import summary
from trainers.ecc.evaluation import EVALUATION_STEPS, cross_validate
from trainers.ecc.preparation import STATIC, default_pool, encoders, narrow, usable
from trainers.ecc.report import REPORT
from trainers.ecc.training import train_router
from trainers.progress import note, progress
from trainers.readers import ColumnOption, RowsOption, read_evidence

FilesArgument = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Scores or battles, with their prompts.")
]
EncoderOption = Annotated[
    str,
    typer.Option(metavar="NAME", help="static, or a sentence-transformer's hub name or folder."),
]


def train(
    files: FilesArgument,
    artifacts: ArtifactsOption = None,
    prices: PricesOption = None,
    encoder: EncoderOption = STATIC,
    columns: ColumnOption = None,
    rows: RowsOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Fit the router to models' results on prompts, and publish it with an HTML report."""
    store, offers = Store(artifacts), read_prices(prices) if prices else None
    evidence = read_evidence(files, columns, rows)
    artifact = train_router(evidence, store, offers=offers, encoder=encoder, seed=seed)
    if json:
        report, metrics = str(artifact.path / REPORT), artifact.manifest.metrics
        print_json({"version": artifact.version, "report": report, "metrics": metrics})
    else:
        print(f"Published {artifact}")


def evaluate(
    files: FilesArgument,
    prices: PricesOption = None,
    encoder: EncoderOption = STATIC,
    columns: ColumnOption = None,
    rows: RowsOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Cross-validate the router beside its baselines, by prompt. Nothing is published."""
    offers = read_prices(prices) if prices else None
    evidence = read_evidence(files, columns, rows)
    evidence = narrow(evidence, *usable(evidence))
    pool, price_note = default_pool(evidence, offers)
    if price_note:
        note(f"Note: {price_note}; --prices sets the pool.")
    with (
        encoders(encoder, evidence) as make_encoder,
        progress("Cross-validating", EVALUATION_STEPS) as advance,
    ):
        evaluation = cross_validate(evidence, pool, make_encoder, seed, advance)
    if json:
        print_json(evaluation)
        return
    print(
        f"{evaluation.prompts:,} held-out prompts. The best single model is "
        f"{evaluation.best_model}, at {evaluation.best_score:.3f}. Brackets hold 95% intervals.\n"
    )
    for table in (summary.dial_table(evaluation), summary.method_table(evaluation)):
        print_table(table.header, table.rows)
        print()
    print(f"{summary.gain_sentence(evaluation)}\n{evaluation.verdict}".strip())
