"""`assay train mirt`, `assay audit`, `assay prune` and `assay place`."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gateway_plugin.artifacts.artifact import MIRT, Artifact
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, JsonOption, SeedOption
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.errors import InvalidInput, NotFound
from gateway_plugin.numeric.arrays import Bools
from trainers.commands.options import ColumnOption, RowsOption, check_output
from trainers.mirt.bank import ItemBank
from trainers.mirt.benchmark_audit import BenchmarkAudit, read_claims, top_benchmarks
from trainers.mirt.new_models import NewModel, answers_on, estimate_new_models
from trainers.mirt.records import item_records, model_records
from trainers.mirt.scores import constant_columns
from trainers.mirt.short_form import write_short_form
from trainers.mirt.training import Validation, publish, train_bank
from trainers.readers import read_evidence
from trainers.readers.rows import listed
from trainers.reports.progress import note

_MOST_DIMENSIONS = 16


def train(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Models' scores on items.")
    ],
    dimensions: Annotated[
        int | None,
        typer.Option(
            min=1, max=_MOST_DIMENSIONS, help="How many abilities. [default: by cross-validation]"
        ),
    ] = None,
    artifacts: ArtifactsOption = None,
    columns: ColumnOption = None,
    rows: RowsOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Fit a multidimensional item response model to per-item results, and publish it."""
    store = Store(artifacts)
    store.root.mkdir(parents=True, exist_ok=True)
    evidence = read_evidence(files, columns, rows)
    bank, validation = train_bank(evidence, dimensions, seed)
    artifact = publish(store, bank, validation, evidence.fingerprint(), seed)
    _note_constant("items", [item.id for item in bank.items], bank.constant_items)
    _note_constant("models", bank.models, constant_columns(bank.scores))
    note(f"published {artifact}: {len(bank.models)} models on {len(bank.items)} items")
    if as_json:
        summary = {"artifact_version": artifact.version, "dimensions": bank.fit.dimensions}
        tables = {"items": item_records(bank), "models": model_records(bank)}
        print_json(summary | asdict(validation) | tables)
    else:
        _print_fit(bank, validation)


def audit(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the HTML, JSON and CSV files go.")
    ] = Path("audit"),
    claims: Annotated[
        list[str] | None,
        typer.Option(
            "--claim",
            metavar="LABEL=BENCHMARK,...",
            help="What these benchmarks say that they measure. Repeatable.",
        ),
    ] = None,
    artifacts: ArtifactsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report what each benchmark of the published fit measures, and which items are suspect."""
    from trainers.mirt.report import audit_findings, remarks, write_report

    bank, artifact = _published(artifacts)
    findings = audit_findings(bank, artifact, read_claims(claims or (), bank))
    page = write_report(out, bank, findings)
    note(f"wrote {page}; suspect items: {len(findings['suspects'])}")
    if as_json:
        print_json(findings)
        return
    print_table(
        ["benchmark", "subset", "items", *bank.ability_names, "finding"],
        (
            [one.benchmark, one.subset, one.items, *map(_decimal, one.correlation), remarks(one)]
            for one in (BenchmarkAudit(**fields) for fields in findings["benchmarks"])
        ),
    )


def prune(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[QUESTIONS]...", help="The items' questions, with their answers."),
    ] = None,
    keep: Annotated[str, typer.Option(metavar="SHARE|N", help="How many items to keep.")] = "10%",
    artifacts: ArtifactsOption = None,
    columns: ColumnOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Write the published fit's most informative items, with every benchmark represented."""
    bank, _ = _published(artifacts)
    if out.suffix.lower() != ".jsonl":
        raise InvalidInput(f"--out is written as JSON Lines, so its name ends in .jsonl; got {out}")
    check_output(out, files or ())
    kept = write_short_form(bank, keep, files or (), columns, out, seed)
    note(f"wrote {sum(one.kept for one in kept)} items to {out}")
    if as_json:
        print_json({"benchmarks": kept})
    else:
        print_table(["benchmark", "kept", "of"], (list(asdict(one).values()) for one in kept))


def place(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="New models' scores on some of the fit's items."),
    ] = None,
    next_count: Annotated[
        int, typer.Option("--next", min=0, metavar="N", help="How many items to suggest.")
    ] = 1,
    artifacts: ArtifactsOption = None,
    columns: ColumnOption = None,
    rows: RowsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate new models' abilities and scores from a few answers, and say what to ask next.

    With no file, it gives the items to begin with.
    """
    bank, artifact = _published(artifacts)
    if files:
        answers = answers_on(bank, read_evidence(files, columns, rows))
    else:
        answers = {"new": np.full(len(bank.items), np.nan)}
    new_models = estimate_new_models(bank, answers, next_count)
    if as_json:
        print_json({"artifact_version": artifact.version, "models": new_models})
    else:
        for new_model in new_models:
            _print_new_model(new_model)


def _published(artifacts: Path | None) -> tuple[ItemBank, Artifact]:
    try:
        return Store(artifacts).load(MIRT, lambda artifact: (ItemBank.load(artifact), artifact))
    except NotFound as error:
        raise NotFound(f"{error}; run `assay train mirt` first") from error


def _note_constant(kind: str, names: Sequence[str], constant: Bools) -> None:
    if found := list(compress(names, constant)):
        note(f"{len(found)} {kind} have all their scores the same, or none: {listed(found)}")


def _print_fit(bank: ItemBank, validation: Validation) -> None:
    abilities = zip(top_benchmarks(bank).items(), validation.stability, strict=True)
    print_table(
        ["ability", "stability", "followed by"],
        ([name, _decimal(stable, 3), ", ".join(own)] for (name, own), stable in abilities),
    )
    print()
    print_table(
        ["held-out scores", "log-loss", "accuracy"],
        (
            [name, _decimal(quality.log_loss, 4), _decimal(quality.accuracy, 3)]
            for name, quality in validation.held_out.items()
        ),
    )


def _print_new_model(new_model: NewModel) -> None:
    estimates = [
        *new_model.abilities.items(),
        ("score on all items", new_model.score),
        *((f"score on {name}", score) for name, score in new_model.benchmarks.items()),
    ]
    rows = [
        [name, _decimal(one.value), f"{_decimal(one.low)} to {_decimal(one.high)}"]
        for name, one in estimates
    ]
    rows += [["ask next", item.id, item.prompt[:60]] for item in new_model.next_items]
    print_table(
        [f"{new_model.model} ({new_model.answers} answers)", "estimate", "95% interval"], rows
    )
    print()


def _decimal(value: float, digits: int = 2) -> str:
    return "n/a" if np.isnan(value) else f"{value:z.{digits}f}"
