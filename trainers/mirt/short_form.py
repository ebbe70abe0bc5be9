"""A pruned benchmark, as a file of questions that can be put to a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.atomic import write_atomically
from trainers.mirt.bank import BankItem, ItemBank
from trainers.mirt.pruning import prune_bank
from trainers.readers import Question, read_questions
from trainers.readers.rows import listed
from trainers.reports.progress import note


@dataclass(frozen=True)
class KeptCount:
    """How many of a benchmark's items a pruning kept."""

    benchmark: str
    kept: int
    items: int


def count_to_keep(keep: str, total: int, benchmarks: int) -> int:
    """The number of items that `keep` asks for: a count, or a share as in `10%` or `0.1`."""
    if re.fullmatch(r"[0-9]{1,12}", keep) and int(keep):
        return min(int(keep), total)
    if found := re.fullmatch(r"([0-9]*\.?[0-9]+)(%?)", keep):
        share = float(found[1]) / (100 if found[2] else 1)
        if 0 < share <= 1:
            return max(round(share * total), benchmarks)
    raise InvalidInput(f"--keep takes a share, as in 10%, or a number of items; got {keep!r}")


def write_short_form(
    bank: ItemBank,
    keep: str,
    files: Sequence[Path],
    columns: Sequence[str] | None,
    out: Path,
    seed: int,
) -> list[KeptCount]:
    """Prune, and write the items. With `files` of questions, only those are kept, in full."""
    questions = _questions(bank, files, columns, out.parent)
    available = np.isin(np.arange(len(bank.items)), list(questions)) | (not files)
    benchmarks = len({bank.items[row].benchmark for row in np.flatnonzero(available)})
    count = count_to_keep(keep, int(available.sum()), benchmarks)
    rows = prune_bank(bank, count, available, seed)
    lines = [_line(bank.items[row], questions.get(row)) for row in rows.tolist()]
    if not files:
        note("the fit holds no answers to grade against; to keep them, name the questions' file")
    encoded = (orjson.dumps(line, default=str, option=orjson.OPT_APPEND_NEWLINE) for line in lines)
    write_atomically(out, b"".join(encoded))
    return [
        KeptCount(name, int(np.isin(own, rows).sum()), len(own))
        for name, own in bank.benchmarks.items()
    ]


def _questions(
    bank: ItemBank, files: Sequence[Path], columns: Sequence[str] | None, folder: Path
) -> dict[int, Question]:
    """The files' questions, by their rows in the bank."""
    found: dict[int, Question] = {}
    for path in files:
        questions = read_questions(path, columns)
        if any(one.file for one in questions) and folder.resolve() != path.parent.resolve():
            raise InvalidInput(f"{path} names files beside it, so --out must be in {path.parent}")
        rows = bank.rows_of((one.id, one.prompt) for one in questions).tolist()
        if max(rows) < 0:
            raise InvalidInput(
                f"{path}: no question has the id or the prompt of an item in the fit, whose ids "
                f"are like {listed([item.id for item in bank.items[:3]])}"
            )
        found |= {row: one for row, one in zip(rows, questions, strict=True) if row >= 0}
    if 0 < len(found) < len(bank.items):
        note(f"choosing among the {len(found)} of {len(bank.items)} items that have a question")
    return found


def _line(item: BankItem, question: Question | None) -> dict[str, Any]:
    """An item's output line. Columns are named by role, so that the file needs no `--column`."""
    names = {"id": item.id, "task": item.benchmark}
    if question is None:
        details = {"subset": item.subset, "prompt": item.prompt}
        return names | {role: text for role, text in details.items() if text}
    cells = {role: question.row.get(role) for role in question.row.columns if role != "id"}
    return names | cells | {"task": question.task or item.benchmark}
