"""`assay train judge`, `assay eval judge` and `assay label`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import orjson
import typer

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, JsonOption, SeedOption, taking_options
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.atomic import write_atomically
from trainers.commands.llm_options import BatchLlmOptions
from trainers.commands.options import ColumnOption, check_output
from trainers.judges.labelling import grade_all, unlabelled
from trainers.judges.rows import (
    Split,
    cap_sources,
    check_trainable,
    hold_out_together,
    of_split,
    read_judged,
)
from trainers.llm import CallFailed, run
from trainers.reports.progress import note

FilesArgument = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...", help="Scored rows: ours, UltraFeedback's or HelpSteer's."),
]


def train(
    files: FilesArgument,
    tier: Annotated[
        Literal["textcnn", "minilm", "deberta"], typer.Option(help="The network to train.")
    ] = "textcnn",
    in_domain: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Rows for a second stage, and the blends. Repeatable."),
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="A model on Hugging Face, or a folder.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="The most, in each stage.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=2, help="For each process.")] = None,
    learning_rate: Annotated[float | None, typer.Option(min=1e-9, max=1)] = None,
    max_loss: Annotated[
        float, typer.Option(min=0, max=1, help="The Pearson that early exits may cost on a task.")
    ] = 0.02,
    retain: Annotated[
        float,
        typer.Option(min=0, max=0.9, help="The share of stage one's weights to mix into the last."),
    ] = 0.0,
    int8: Annotated[
        bool, typer.Option("--int8/--fp32", help="Quantize, if that holds up. GPUs want --fp32.")
    ] = True,
    columns: ColumnOption = None,
    artifacts: ArtifactsOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train one tier, and publish it beside the other tiers of the version that now serves.

    A run that was stopped resumes from its last checkpoint when the command is repeated.
    """
    stages = [read_judged(paths, columns) for paths in (files, in_domain) if paths]
    for rows in stages:
        check_trainable(rows)
    store = Store(artifacts)
    checkpoints = store.root / ".checkpoints"
    check_output(checkpoints / "probe")

    from gateway_plugin.judging.cascade import Cascade
    from trainers.judges.backbones import RECIPES
    from trainers.judges.fitting import new_accelerator
    from trainers.judges.publishing import PublishOptions, publish_tier
    from trainers.judges.training import checkpoint_paths, train_network

    serving = store.find(JUDGE, store.load(JUDGE, Cascade.load).version)
    usual = RECIPES[tier]
    recipe = replace(
        usual,
        backbone=backbone or usual.backbone,
        epochs=epochs or usual.epochs,
        batch_size=batch_size or usual.batch_size,
        learning_rate=learning_rate or usual.learning_rate,
        seed=seed,
    )
    stages = hold_out_together(stages)
    trained = train_network(recipe, stages, checkpoints, retain)
    if not new_accelerator().is_main_process:
        return
    published = publish_tier(
        trained, stages[-1], serving, store, PublishOptions(max_loss, int8, seed)
    )
    for path in checkpoint_paths(recipe, stages, checkpoints):
        path.unlink()
    note(f"published {published}")
    metrics = published.manifest.metrics
    if as_json:
        print_json({"version": published.version, **metrics})
    else:
        print_table(["file", "held-out Pearson"], metrics["pearson"].items())


def evaluate(
    files: FilesArgument,
    report: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write the page, with its plot.")
    ] = Path("judge-report.html"),
    every_row: Annotated[
        bool, typer.Option("--all", help="Use every row: the judge was not trained on these files.")
    ] = False,
    limit: Annotated[int, typer.Option(min=2, help="The most rows to score of each file.")] = 1000,
    pairs: Annotated[int, typer.Option(min=0, help="Pairs for each kind of cheat.")] = 200,
    columns: ColumnOption = None,
    artifacts: ArtifactsOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Measure correlation, intervals, cheats and cost, on the groups that training holds out."""
    check_output(report, files)
    rows = read_judged(files, columns)
    if not (rows := rows if every_row else of_split(rows, Split.TEST)):
        raise InvalidInput("these files are too small to have held-out groups; try --all")

    from trainers.judges.evaluation import CascadeEvaluator
    from trainers.judges.report import tables, write_report

    found = (
        Store(artifacts)
        .load(JUDGE, CascadeEvaluator)
        .evaluate(cap_sources(rows, limit), pairs, seed)
    )
    write_report(found, report)
    note(f"wrote {report}")
    if as_json:
        print_json(found)
        return
    for table in tables(found):
        print(f"\n{table.title}")
        print_table(table.header, table.rows)


@taking_options
def label(
    options: BatchLlmOptions,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows with `query` and `output`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write them, with `score`.")],
    columns: ColumnOption = None,
) -> None:
    """Have an OpenAI-compatible model score each row, for `assay train judge --in-domain`.

    Replies are cached, so a repeated run pays only for the rows that are still missing.
    """
    check_output(out, [file])
    rows = unlabelled(file, columns)
    llm = options.client()
    if llm is None:
        raise InvalidInput("name the model that labels, with --llm-url and --llm-model")
    grades, credit = run(grade_all(llm, rows)), {"labelled_by": options.llm_model}
    lines = [
        orjson.dumps(row | grade.model_dump() | credit, default=str) + b"\n"
        for row, grade in zip(rows, grades, strict=True)
        if not isinstance(grade, CallFailed)
    ]
    if lines:
        write_atomically(out, b"".join(lines))
        note(f"wrote {len(lines)} rows to {out}")
    if failures := [grade for grade in grades if isinstance(grade, CallFailed)]:
        raise InvalidInput(
            f"{len(failures)} of {len(rows)} rows got no score, the first because: {failures[0]}"
        )
