"""One published version: a manifest, and the plain data files whose checksums it holds."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors.numpy import load_file

from gateway_plugin.errors import BadArtifact, InvalidInput
from gateway_plugin.fileio.schema import describe

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Kind:
    """A family of artifacts. Loaders read every format from 1 up to `format_version`."""

    name: str
    format_version: int


ROUTER = Kind("router", 1)
JUDGE = Kind("judge", 1)
MIRT = Kind("mirt", 1)
SAE = Kind("sae", 1)
KINDS = {kind.name: kind for kind in (ROUTER, JUDGE, MIRT, SAE)}


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise InvalidInput(f"the kind of an artifact is one of {', '.join(KINDS)}")
    return KINDS[name]


class Provenance(BaseModel):
    """What a trainer says of its run. `metrics` are measured on held-out rows."""

    data_fingerprint: str
    seed: int
    metrics: dict[str, Any] = {}


class Manifest(Provenance):
    format_version: int
    kind: str
    created: datetime
    checksums: dict[str, str]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Artifact:
    kind: Kind
    version: str
    path: Path
    starter: bool = False

    def __str__(self) -> str:
        return f"{self.kind.name} {self.version}"

    @cached_property
    def manifest(self) -> Manifest:
        try:
            fields = orjson.loads((self.path / MANIFEST).read_bytes())
        except (OSError, orjson.JSONDecodeError) as error:
            raise BadArtifact(f"{self}: cannot read {MANIFEST}: {error}") from error
        # A later format may have other fields, so its number is looked at before they are.
        found = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(found, int) and not 1 <= found <= self.kind.format_version:
            raise BadArtifact(
                f"{self} is in format {found}, and this release reads up to "
                f"{self.kind.format_version}: upgrade Assay"
            )
        try:
            manifest = Manifest.model_validate(fields)
        except ValidationError as error:
            raise BadArtifact(f"{self}: {MANIFEST}: {describe(error)}") from error
        if manifest.kind != self.kind.name:
            raise BadArtifact(f"{self} holds a {manifest.kind} artifact")
        return manifest

    def verify(self) -> None:
        for name, expected in self.manifest.checksums.items():
            path = self.file(name)
            if not path.is_file():
                raise BadArtifact(f"{self}: {name} is missing")
            if checksum(path) != expected:
                raise BadArtifact(f"{self}: {name} does not match its checksum")

    def has(self, name: str) -> bool:
        return name in self.manifest.checksums

    def file(self, name: str) -> Path:
        """The path of a file that the manifest lists."""
        if not self.has(name):
            raise BadArtifact(f"{self}: the manifest does not list {name}")
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise BadArtifact(f"{self}: {name} lies outside the artifact")
        return self.path / name

    def json(self, name: str) -> Any:
        return orjson.loads(self.file(name).read_bytes())

    def tensors(self, name: str) -> dict[str, NDArray[Any]]:
        return dict(load_file(self.file(name)))
