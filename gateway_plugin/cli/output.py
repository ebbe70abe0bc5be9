"""Results on stdout. Users' text is never read as markup or as terminal control codes."""

import re
from collections.abc import Iterable, Sequence

import orjson
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 1000


def print_json(value: object) -> None:
    """One line. Takes dataclasses and numpy values; NaN becomes null."""
    print(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(_plain(name), overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    console = Console()
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    console.print(table)


def _plain(cell: object) -> Text:
    return Text(_CONTROL.sub(" ", str(cell)))
