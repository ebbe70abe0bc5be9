"""`selection.json`: which version of a kind is pinned, and which are withheld."""

from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from gateway_plugin.errors import BadArtifact
from gateway_plugin.fileio.atomic import write_atomically
from gateway_plugin.fileio.schema import Section, describe

SELECTION = "selection.json"


class Selection(Section):
    """The pinned version serves; with none, the newest that is not withheld."""

    format_version: Literal[1] = 1
    pinned: str | None = None
    withheld: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / SELECTION).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError as error:
            raise BadArtifact(f"{folder / SELECTION}: {describe(error)}") from error

    def write(self, folder: Path) -> None:
        write_atomically(folder / SELECTION, self.model_dump_json(indent=2).encode())
