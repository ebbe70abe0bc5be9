"""Reads the `--log_samples` files of lm-evaluation-harness, each of one model on one task."""

import re
from collections.abc import Iterable
from pathlib import Path

from gateway_plugin.fileio.delimited import column_key
from trainers.readers.builder import EvidenceBuilder
from trainers.readers.cells import PROMPT, as_score
from trainers.readers.rows import Row, as_id, as_text
from trainers.reports.progress import note

_METRICS = ("score", "exact_match", "acc", "acc_norm", "pass@1", "prompt_level_strict_acc", "f1")
_FILE_NAME = re.compile(r"samples_(.+?)(_\d{4}-\d\d-\d\dT.*|\.jsonl?.*)", re.IGNORECASE)


def read_lm_eval(rows: Iterable[Row], builder: EvidenceBuilder, path: Path) -> None:
    """The rows name neither model nor task: the harness puts those in the folder and file name."""
    name = as_text(path.absolute().parent.name).replace("__", "/")
    task = as_text(found[1] if (found := _FILE_NAME.search(path.name)) else path.stem)
    rows = list(rows)
    # A task with several answer filters logs each document once for each.
    answer_filter = rows[0].text("filter")
    metric = _metric(rows[0])
    under = f" under the filter {answer_filter}" if answer_filter not in ("", "none") else ""
    note(f"{path}: {rows[0].column(metric)}{under} of the model {name!r}, named after its folder")
    for row in rows:
        if row.text("filter") != answer_filter:
            continue
        if not row.has(metric):
            raise row.missing_column(metric)
        model = builder.model(row.text("model") or name)
        id = f"{task}/{as_id(row.required('doc_id'))}"
        # Each model's chat template words the same document differently.
        item = builder.item_by_id(id, builder.prompt_by_id(id) or _prompt(row), task)
        builder.scores.add(item, model, row.parse(as_score, metric))
        match row.nested("resps"):
            case [[str(generated), *_]]:
                builder.output_chars.add(item, model, len(generated))


def _metric(row: Row) -> str:
    declared = row.nested("metrics")
    names = [column_key(str(name)) for name in declared] if isinstance(declared, list) else []
    for metric in (*_METRICS, *names):
        if row.has(metric):
            return metric
    raise row.missing_column("score")


def _prompt(row: Row) -> str:
    """The document's own question, which is free of few-shot examples; else what was sent."""
    document = row.nested("doc")
    if isinstance(document, dict):
        for field in (*PROMPT, "sentence"):
            if isinstance(document.get(field), str):
                return as_text(document[field])
    match row.nested("arguments"):
        case {"gen_args_0": {"arg_0": str(sent)}} | [[str(sent), *_], *_]:
            return as_text(sent)
    return ""
