"""What `assay nodes` and `assay rewards` share. They work on the ledger, with or without a
running gateway."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.config import load_config
from gateway_plugin.config.models import check_name
from gateway_plugin.errors import InvalidInput, NotFound
from gateway_plugin.fileio.spreadsheet import write_csv
from gateway_plugin.storage.database import Transaction
from gateway_plugin.storage.opening import open_database, sqlite_path


def _check_node(name: str) -> str:
    try:
        return check_name(name)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV in place of a table.")]
NodeArgument = Annotated[str, typer.Argument(help="The node's name.", callback=_check_node)]

Rows = Sequence[dict[str, object]]


@contextmanager
def ledger(config: Path | None, *, write: bool = False) -> Iterator[Transaction]:
    settings = load_config(config).ledger
    if settings.url_env is None and not sqlite_path().exists():
        raise NotFound(
            f"there is no ledger at {sqlite_path()}: set ASSAY_HOME as the gateway has it, "
            "or give --config for a ledger in PostgreSQL"
        )
    with (
        closing(open_database(settings)) as database,
        database.transaction(write=write) as transaction,
    ):
        yield transaction


class Printer:
    """Prints a table, JSON or CSV. Make it first, so that wrong flags change nothing."""

    def __init__(self, as_json: bool, as_csv: bool) -> None:
        if as_json and as_csv:
            raise InvalidInput("choose one of --json and --csv")
        self._as_json = as_json
        self._as_csv = as_csv

    def show(self, key: str, columns: Sequence[str], rows: Rows, **summary: object) -> None:
        """JSON has every field, with `summary` beside the rows. Otherwise that goes to stderr."""
        if self._as_json:
            print_json({**summary, key: rows})
            return
        if summary:
            print(", ".join(f"{name}: {value}" for name, value in summary.items()), file=sys.stderr)
        cells = [["" if row[name] is None else row[name] for name in columns] for row in rows]
        if self._as_csv:
            write_csv(sys.stdout, columns, cells)
        else:
            print_table(columns, cells)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
