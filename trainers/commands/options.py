"""The options of every command that reads users' tables."""

from typing import Annotated

import typer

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
