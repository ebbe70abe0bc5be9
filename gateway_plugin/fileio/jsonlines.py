"""Reads JSON Lines, plain or gzipped. Every error names the file and the line."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import orjson

from gateway_plugin.errors import InvalidInput


def read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield `("file:line", object)` for each line that is not blank. `-` is standard input."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else opener(path, "rb") as lines:
        try:
            for number, line in enumerate(lines, 1):
                where = f"{path}:{number}"
                if (found := _parse(line, where)) is not None:
                    yield where, found
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInput(f"{path}: damaged gzip data: {error}") from error


def _parse(line: bytes, where: str) -> dict[str, Any] | None:
    try:
        text = line.decode("utf-8-sig")
        if not text.strip():
            return None
        found = orjson.loads(text)
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{where}: not UTF-8 text; save the file as UTF-8") from error
    except orjson.JSONDecodeError as error:
        raise InvalidInput(
            f"{where}: not a line of JSON ({error.msg}, column {error.colno})"
        ) from error
    if not isinstance(found, dict):
        raise InvalidInput(f"{where}: expected one JSON object on each line")
    return found
