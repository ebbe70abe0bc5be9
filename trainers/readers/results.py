"""Detects the layout of each results file from its columns, and calls the reader for it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from gateway_plugin.errors import InvalidInput
from trainers.readers.battles import is_battle, read_alpaca_eval, read_battles
from trainers.readers.builder import EvidenceBuilder
from trainers.readers.cells import MODEL, PROMPT, SCORE
from trainers.readers.evidence import Evidence
from trainers.readers.lm_eval import read_lm_eval
from trainers.readers.rows import as_text, read_rows
from trainers.readers.scores import read_long, read_nested
from trainers.readers.wide import Orientation, flatten_scores, read_wide
from trainers.reports.progress import note


def read_evidence(
    paths: Iterable[Path], columns: Sequence[str] | None = None, rows: Orientation | None = None
) -> Evidence:
    """Join the files on their items' ids, or on the prompts where they have no ids.

    `columns` and `rows` are the values of `--column` and `--rows`. Items keep their input order,
    and their ids are distinct. A folder stands for the lm-evaluation-harness logs under it.
    """
    builder = EvidenceBuilder()
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    for path in files:
        builder.source = as_text(path.name)
        _read(path, columns, rows, builder)
    evidence = builder.build()
    if not builder.scores and not evidence.battles:
        raise InvalidInput(
            f"{', '.join(map(str, files))}: no scores and no battles; expected `scores` on each "
            "row, a column of scores for each model, model and score columns, or model_a, "
            "model_b and winner. --column maps other names"
        )
    unasked = sum(not item.prompt for item in evidence.items)
    if 0 < unasked < len(evidence.items):
        note(f"{unasked} of {len(evidence.items)} items have no prompt text")
    return evidence


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if logs := sorted(path.rglob("samples_*.jsonl")):
        return logs
    raise InvalidInput(f"{path} is a folder with no samples_*.jsonl logs; name its files instead")


def _read(
    path: Path,
    columns: Sequence[str] | None,
    orientation: Orientation | None,
    builder: EvidenceBuilder,
) -> None:
    rest = read_rows(path, columns)
    first = next(rest)
    rows = chain([first], rest)
    by_model = orientation is Orientation.MODELS or (first.has(*MODEL) and not first.has(*PROMPT))
    if by_model and isinstance(first.nested("scores", "responses"), dict):
        read_wide(list(map(flatten_scores, rows)), builder, Orientation.MODELS)
    elif first.has("scores"):
        read_nested(rows, builder)
    elif first.has("doc_id") and first.has("resps", "filtered_resps"):
        read_lm_eval(rows, builder, path)
    elif first.has("generator_2") and first.has("preference"):
        read_alpaca_eval(rows, builder)
    elif is_battle(first):
        read_battles(rows, builder)
    elif first.has(*SCORE) and first.has(*MODEL, "score", "correct", "is_correct"):
        read_long(rows, builder, path)
    else:
        read_wide(list(rows), builder, orientation)
