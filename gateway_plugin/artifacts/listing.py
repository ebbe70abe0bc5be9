"""Lists a kind's versions for an operator: pinned, withheld or damaged."""

from dataclasses import dataclass
from datetime import datetime

from gateway_plugin.artifacts.artifact import Kind
from gateway_plugin.artifacts.store import Store
from gateway_plugin.errors import BadArtifact


@dataclass(frozen=True)
class Listed:
    kind: str
    version: str
    created: datetime | None
    pinned: bool
    withheld: bool
    starter: bool
    error: str


def list_versions(store: Store, kind: Kind) -> list[Listed]:
    """Newest first. `error` covers the manifest and the checksums."""
    selection = store.selection(kind)
    listed = []
    for artifact in store.versions(kind):
        created, fault = None, ""
        try:
            created = artifact.manifest.created
            artifact.verify()
        except BadArtifact as error:
            fault = str(error)
        version = artifact.version
        pinned, withheld = version == selection.pinned, version in selection.withheld
        listed.append(
            Listed(kind.name, version, created, pinned, withheld, artifact.starter, fault)
        )
    return listed
