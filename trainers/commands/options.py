"""The options for reading users' tables, and the check of an option that names an output."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.errors import InvalidInput
from trainers.readers.wide import Orientation

ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Read the column NAME as ROLE, as in prompt=question; ignore=NAME leaves it out. "
        "Repeatable.",
    ),
]
RowsOption = Annotated[
    Orientation | None,
    typer.Option("--rows", help="What each row of a wide table is, where its names do not say."),
]


def check_output(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an output file that is an input or cannot be written, before the long work starts."""
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder; name a file")
    if path.exists() and any(one and one.exists() and path.samefile(one) for one in inputs):
        raise InvalidInput(f"{path} is an input, and would be overwritten")
    path.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path.parent).close()
