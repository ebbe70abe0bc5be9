"""The YAML files that a user reviews and edits."""

from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import ValidationError

from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.atomic import write_atomically
from gateway_plugin.fileio.schema import Section, describe, read_yaml

Document = TypeVar("Document", bound=Section)


def read_document(path: Path, kind: type[Document]) -> Document:
    try:
        return kind.model_validate(read_yaml(path.read_bytes(), path))
    except ValidationError as error:
        raise InvalidInput(f"{path}: {describe(error)}") from error


def write_document(path: Path, document: Section) -> None:
    fields = document.model_dump(mode="json", exclude_none=True)
    write_atomically(path, yaml.safe_dump(fields, sort_keys=False, allow_unicode=True).encode())
