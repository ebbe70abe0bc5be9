"""The audit of a fit: one HTML page, the same findings as JSON, and a CSV file for each table."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from matplotlib.figure import Figure

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.fileio.atomic import write_atomically
from gateway_plugin.fileio.spreadsheet import write_csv
from gateway_plugin.numeric.arrays import Floats
from trainers.mirt.bank import ItemBank
from trainers.mirt.benchmark_audit import BenchmarkAudit, audit_benchmarks, top_benchmarks
from trainers.mirt.flagged_items import FlaggedItem, flag_items
from trainers.mirt.records import Record, flatten, item_records, model_records
from trainers.mirt.scores import mean_scores
from trainers.reports.figures import new_figure
from trainers.reports.page import write_page

_FORMAT_VERSION = 1
_ROWS_ON_THE_PAGE = 200
_NAMED_ON_THE_MAP = 14


def audit_findings(bank: ItemBank, artifact: Artifact, claims: Mapping[str, str]) -> dict[str, Any]:
    stability = artifact.manifest.metrics["stability"]
    return {
        "format_version": _FORMAT_VERSION,
        "artifact_version": artifact.version,
        "held_out": artifact.manifest.metrics["held_out"],
        "abilities": [
            {"name": name, "benchmarks": benchmarks, "stability": stable}
            for (name, benchmarks), stable in zip(
                top_benchmarks(bank).items(), stability, strict=True
            )
        ],
        "benchmarks": list(map(asdict, audit_benchmarks(bank, claims))),
        "suspects": list(map(asdict, flag_items(bank))),
        "models": model_records(bank),
        "items": item_records(bank),
    }


def write_report(folder: Path, bank: ItemBank, findings: Mapping[str, Any]) -> Path:
    """Write the audit's HTML, JSON and CSV files, and return the page's path."""
    write_atomically(folder / "audit.json", orjson.dumps(findings))
    for table in ("benchmarks", "models", "items"):
        _write_table(folder / f"audit_{table}.csv", findings[table], [])
    header = [field.name for field in fields(FlaggedItem)]
    _write_table(folder / "audit_suspects.csv", findings["suspects"], header)
    page = folder / "audit.html"
    write_page(
        page,
        Path(__file__).with_name("audit.html"),
        **findings,
        model_map=_model_map(bank),
        remarks=[remarks(BenchmarkAudit(**audit)) for audit in findings["benchmarks"]],
        limit=_ROWS_ON_THE_PAGE,
    )
    return page


def remarks(audit: BenchmarkAudit) -> str:
    found = ["mixes signals"] if audit.mixed else []
    if audit.off_claim:
        source = f"claims {audit.claim}" if audit.claim else "its benchmark follows another"
        found.append(f"{source} ({audit.expected})")
    return "; ".join(found)


def _write_table(path: Path, records: Sequence[Record], header_if_empty: list[str]) -> None:
    rows = [dict(flatten(record)) for record in records]
    text = io.StringIO()
    header = list(rows[0]) if rows else header_if_empty
    write_csv(text, header, (list(row.values()) for row in rows))
    write_atomically(path, text.getvalue().encode())


def _model_map(bank: ItemBank) -> Figure:
    """Plot the models by their first two abilities, or by the only one and the mean score."""
    abilities, errors = bank.fit.abilities.mean, bank.fit.abilities.standard_error
    plane = bank.fit.dimensions > 1
    points = abilities[:, :2] if plane else np.column_stack([abilities, mean_scores(bank.scores)])
    x, y = points.T
    figure, axes = new_figure(9, 5.5)
    if len(points) <= _ROWS_ON_THE_PAGE:
        up = 1.96 * errors[:, 1] if plane else None
        axes.errorbar(x, y, xerr=1.96 * errors[:, 0], yerr=up, fmt="o", ecolor="#b9c6d8")
    else:
        axes.scatter(x, y, s=6, alpha=0.35, linewidths=0, rasterized=True)
    for model in _far_apart(np.nan_to_num(points)):
        name = bank.models[model].rpartition("/")[2][:32]
        side, shift = ("right", -8) if x[model] > 0 else ("left", 8)
        axes.annotate(
            name,
            (x[model], y[model]),
            (shift, 9),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "relpos": (x[model] > 0, 0)},
            fontsize=8,
            ha=side,
        )
    titles = [f"{name}: {', '.join(own[:4])}"[:70] for name, own in top_benchmarks(bank).items()]
    axes.set_xlabel(titles[0].removesuffix(": "))
    axes.set_ylabel(titles[1].removesuffix(": ") if plane else "mean score")
    return figure


def _far_apart(points: Floats) -> list[int]:
    """Points with room for a name, the outermost first."""
    scaled = (points - points.mean(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    named: list[int] = []
    for at in np.argsort(-np.linalg.norm(scaled, axis=1)).tolist():
        if len(named) == _NAMED_ON_THE_MAP:
            break
        if (np.abs(scaled[named] - scaled[at]) > (0.45, 0.04)).any(axis=1).all():
            named.append(at)
    return named
