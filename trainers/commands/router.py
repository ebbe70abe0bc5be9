"""`assay train router` and `assay eval router`."""

from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, ConfigOption, JsonOption, SeedOption
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.cli.route import PricesOption
from gateway_plugin.config import load_config
from gateway_plugin.config.prices import read_prices
from gateway_plugin.errors import InvalidInput
from trainers.commands.options import ColumnOption, RowsOption
from trainers.commands.traffic import show
from trainers.ecc.evaluation import EVALUATION_STEPS, cross_validate
from trainers.ecc.preparation import STATIC, default_pool, encoder_factory, subset, usable_subset
from trainers.ecc.report import REPORT, dial_table, gain_sentence, method_table
from trainers.ecc.training import train_router
from trainers.readers import read_evidence
from trainers.reports.progress import note, progress
from trainers.traffic.retraining import read_traffic, retrain

_FILES = typer.Argument(metavar="FILE...", help="Scores or battles, with their prompts.")
FromTrafficOption = Annotated[
    bool, typer.Option("--from-traffic", help="Also learn from what the gateway has recorded.")
]
TrustedOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Results on which a router from traffic must be no worse."),
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Activate a router from traffic even if it is worse.")
]
EncoderOption = Annotated[
    str,
    typer.Option(metavar="NAME", help="static, or a sentence-transformer's hub name or folder."),
]


def train(
    files: Annotated[list[Path] | None, _FILES] = None,
    artifacts: ArtifactsOption = None,
    prices: PricesOption = None,
    encoder: EncoderOption = STATIC,
    from_traffic: FromTrafficOption = False,
    config: ConfigOption = None,
    trusted: TrustedOption = None,
    force: ForceOption = False,
    columns: ColumnOption = None,
    rows: RowsOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Fit the router to models' results on prompts, and publish it with an HTML report."""
    if from_traffic:
        if config is None or prices:
            raise InvalidInput("--from-traffic takes the models and their prices from --config")
        if not (trusted or force):
            raise InvalidInput("--from-traffic needs --trusted results to check on, or --force")
        settings = load_config(config)
        done = retrain(
            read_traffic(settings),
            settings,
            Store(artifacts),
            read_evidence(files, columns, rows) if files else None,
            read_evidence([trusted], columns, rows) if trusted else None,
            force=force,
            encoder=encoder,
            seed=seed,
        )
        show(done, json)
        return
    if config or trusted or force:
        raise InvalidInput("--config, --trusted and --force go with --from-traffic")
    if not files:
        raise InvalidInput("give a FILE of results to train on, or --from-traffic")
    store, offers = Store(artifacts), read_prices(prices) if prices else None
    evidence = read_evidence(files, columns, rows)
    artifact = train_router(evidence, store, offers=offers, encoder=encoder, seed=seed)
    if json:
        report, metrics = str(artifact.path / REPORT), artifact.manifest.metrics
        print_json({"version": artifact.version, "report": report, "metrics": metrics})
    else:
        print(f"Published {artifact}")


def evaluate(
    files: Annotated[list[Path], _FILES],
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
    evidence = subset(evidence, *usable_subset(evidence))
    pool, price_note = default_pool(evidence, offers)
    if price_note:
        note(f"Note: {price_note}; --prices sets the pool.")
    with (
        encoder_factory(encoder, evidence) as make_encoder,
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
    for table in (dial_table(evaluation), method_table(evaluation)):
        print_table(table.header, table.rows)
        print()
    print(f"{gain_sentence(evaluation)}\n{evaluation.verdict}".strip())
