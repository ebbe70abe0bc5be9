"""Readers of users' results and questions. Every error names the file and the line."""

from trainers.readers.questions import Question, read_questions
from trainers.readers.results import read_evidence
from trainers.readers.rows import Row, read_rows
from trainers.readers.wide import Orientation

__all__ = [
    "Orientation",
    "Question",
    "Row",
    "read_evidence",
    "read_questions",
    "read_rows",
]
