"""A folder of artifacts, `<root>/<kind>/<version>/`, backed by the starter."""

import hashlib
import logging
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from gateway_plugin.artifacts.artifact import (
    MANIFEST,
    Artifact,
    Kind,
    Manifest,
    Provenance,
    checksum,
)
from gateway_plugin.artifacts.selection import Selection
from gateway_plugin.errors import AssayError, BadArtifact, Conflict, InvalidInput, NotFound
from gateway_plugin.fileio.atomic import locked, sync
from gateway_plugin.fileio.home import assay_home

STARTER = Path(__file__).parent.parent / "starter"
_ABANDONED_AFTER_SECONDS = 24 * 3600

T = TypeVar("T")
log = logging.getLogger(__name__)


def open_verified(artifact: Artifact, load: Callable[[Artifact], T]) -> T:
    """Verify and load. Whatever is wrong with the files surfaces as an `AssayError`."""
    try:
        artifact.verify()
        return load(artifact)
    except AssayError:
        raise
    except Exception as error:
        raise BadArtifact(f"{artifact} does not load: {error!r}") from error


class Store:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or assay_home() / "artifacts"
        if self.root.is_file():
            raise InvalidInput(f"{self.root} is a file, and an artifact store is a folder")

    def versions(self, kind: Kind) -> list[Artifact]:
        """Newest first, and the starter's last."""
        published = [Artifact(kind, path.name, path) for path in _folders(self.root / kind.name)]
        shipped = [
            Artifact(kind, f"starter-{path.name}", path, starter=True)
            for path in _folders(STARTER / kind.name)
        ]
        return published + shipped

    def find(self, kind: Kind, version: str) -> Artifact:
        for artifact in self.versions(kind):
            if artifact.version == version:
                return artifact
        raise NotFound(f"there is no {kind.name} version {version!r}")

    def selection(self, kind: Kind) -> Selection:
        return Selection.read(self.root / kind.name)

    def candidates(self, kind: Kind) -> list[Artifact]:
        """The versions that may serve, most wanted first."""
        # Listed before the selection is read: a withheld version is marked before it appears.
        versions = self.versions(kind)
        selection = self.selection(kind)
        if selection.pinned:
            return [self.find(kind, selection.pinned)]
        return [found for found in versions if found.version not in selection.withheld]

    def load(self, kind: Kind, load: Callable[[Artifact], T]) -> T:
        """Load the most wanted sound version, once. The starter never hides a damaged store."""
        damage: BadArtifact | None = None
        for artifact in self.candidates(kind):
            if damage and artifact.starter:
                break
            try:
                return open_verified(artifact, load)
            except BadArtifact as error:
                log.warning("skipped: %s", error)
                damage = damage or error
        raise damage or NotFound(f"no {kind.name} artifact is published in {self.root}")

    def publish(
        self,
        kind: Kind,
        write: Callable[[Path], None],
        provenance: Provenance,
        *,
        check: Callable[[Artifact], object],
        withhold: bool = False,
    ) -> Artifact:
        """Add the version that `write` puts in an empty folder, whole or not at all.

        `check` is the serving side's loader: what it cannot load is not published. A withheld
        version is stored, and serves only once it is pinned or released.
        """
        folder = self.root / kind.name
        draft = folder / f".draft-{uuid.uuid4().hex}"
        draft.mkdir(parents=True)
        try:
            write(draft)
            digest = _seal(draft, kind, provenance)
            open_verified(Artifact(kind, "draft", draft), check)
            with self._editing(kind) as selection:
                newest = max((_sequence(path) for path in _folders(folder)), default=0)
                version = f"{newest + 1:06d}-{digest[:8]}"
                if withhold:
                    withheld = (*selection.withheld, version)
                    Selection(pinned=selection.pinned, withheld=withheld).write(folder)
                draft.rename(folder / version)
                sync(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        _sweep_drafts(folder)
        if selection.pinned and not withhold:
            log.warning("%s %s is pinned, and serves until unpinned", kind.name, selection.pinned)
        return Artifact(kind, version, folder / version)

    def pin(self, kind: Kind, version: str | None) -> None:
        """Serve `version` whatever is published later; `None` follows the newest again."""
        if version is not None:
            self.find(kind, version).verify()
        with self._editing(kind) as selection:
            Selection(pinned=version, withheld=selection.withheld).write(self.root / kind.name)

    def release(self, kind: Kind, version: str) -> None:
        """Let a withheld version serve again when it is the newest."""
        self.find(kind, version).verify()
        with self._editing(kind) as selection:
            withheld = tuple(other for other in selection.withheld if other != version)
            Selection(pinned=selection.pinned, withheld=withheld).write(self.root / kind.name)

    def roll_back(
        self, kind: Kind, serving: str | None, check: Callable[[Artifact], object]
    ) -> Artifact:
        """Withhold `serving` and all after it, for the last earlier version that passes `check`.

        Unlike a pin, this lets the next version that is published take over. With no
        `serving`, it is the version that `load` would give.
        """
        with self._editing(kind) as selection:
            serving = serving or self.load(kind, lambda artifact: artifact.version)
            versions = self.versions(kind)
            start = versions.index(self.find(kind, serving)) + 1
            for place, earlier in enumerate(versions[start:], start):
                if earlier.version in selection.withheld:
                    continue
                try:
                    open_verified(earlier, check)
                except AssayError as error:
                    log.warning("skipped: %s", error)
                    continue
                withheld = {*selection.withheld, *(later.version for later in versions[:place])}
                Selection(withheld=tuple(sorted(withheld))).write(self.root / kind.name)
                return earlier
        raise Conflict(f"no {kind.name} version before {serving} can serve")

    @contextmanager
    def _editing(self, kind: Kind) -> Iterator[Selection]:
        with locked(self.root / kind.name):
            yield self.selection(kind)


def _sequence(path: Path) -> int:
    number = re.match(r"[0-9]+", path.name)
    return int(number[0]) if number else 0


def _folders(parent: Path) -> list[Path]:
    found = (path for path in parent.glob("[!.]*") if path.is_dir())
    return sorted(found, key=lambda path: (_sequence(path), path.name), reverse=True)


def _seal(draft: Path, kind: Kind, provenance: Provenance) -> str:
    """Write the manifest, flush everything, and return a digest of the contents."""
    files = sorted(path for path in draft.rglob("*") if path.is_file() and path != draft / MANIFEST)
    checksums = {path.relative_to(draft).as_posix(): checksum(path) for path in files}
    manifest = Manifest(
        format_version=kind.format_version,
        kind=kind.name,
        created=datetime.now(UTC).replace(microsecond=0),
        checksums=checksums,
        data_fingerprint=provenance.data_fingerprint,
        seed=provenance.seed,
        metrics=provenance.metrics,
    )
    (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for path in files:
        # safetensors writes for the owner alone, and the gateway may run as another user.
        shutil.copymode(draft / MANIFEST, path)
    for path in (*draft.rglob("*"), draft):
        sync(path)
    return hashlib.sha256("".join(checksums.values()).encode()).hexdigest()


def _sweep_drafts(folder: Path) -> None:
    """Remove what killed publishers left."""
    for draft in folder.glob(".draft-*"):
        try:
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(draft)
        except FileNotFoundError:
            continue
