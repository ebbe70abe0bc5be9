"""How often the graders that `assay calibrate` picks agree with published labels.

Usage: python -m benchmarks.grading [DATA]
"""

import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gateway_plugin.cli.output import print_table
from trainers.grading.extraction import words
from trainers.grading.graders import Grader, grade, grader_for
from trainers.readers import Question, Row, read_rows

Case = tuple[Question, str, bool]


def evouna(row: Row) -> Case:
    answers = tuple(row.get("references"))
    return Question("", row.text("query"), row, answers), row.text("output"), row.get("score") > 5


def gsm8k(row: Row) -> Case:
    """The closing `A: 18` is cut from each solution, which leaves the result in a sentence."""
    answer = row.text("reference").rpartition("A: ")[2]
    working = row.text("output").rpartition("\nA: ")[0]
    return Question("", row.text("query"), row, (answer,)), working, row.get("score") > 5


def held_out(path: Path) -> Iterator[Row]:
    """The graders were developed on the other half of the questions."""
    return (row for row in read_rows(path) if zlib.crc32(row.text("group").encode()) % 2)


def agreement(cases: list[Case]) -> list[str]:
    labels = np.array([label for _, _, label in cases])
    graded = [grade(q, grader_for(q, Grader.AUTO, False), reply) >= 0.5 for q, reply, _ in cases]
    equal = [words(reply) in map(words, q.answers) for q, reply, _ in cases]
    return [str(len(cases)), *(f"{np.mean(labels == found):.1%}" for found in (graded, equal))]


def main() -> None:
    data = Path(sys.argv[1] if len(sys.argv) > 1 else os.environ["ASSAY_DATA"]) / "judging"
    print_table(
        ("set", "answers", "graders agree", "exact match agrees"),
        (
            (name, *agreement([case(row) for row in held_out(data / f"{name}.jsonl.gz")]))
            for name, case in (("qa_evouna", evouna), ("qa_gsm8k", gsm8k))
        ),
    )


if __name__ == "__main__":
    main()
