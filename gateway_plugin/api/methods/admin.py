"""assay.v1.AdminService."""

import asyncio
from dataclasses import asdict
from typing import Any

from assay.v1 import admin_pb2 as pb
from gateway_plugin.api.methods.method import Context, Method
from gateway_plugin.artifacts.artifact import KINDS, Artifact, Kind, kind_named
from gateway_plugin.artifacts.listing import list_versions
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store, open_verified
from gateway_plugin.config.server import Role
from gateway_plugin.runtime.runtime import Runtime


class Admin:
    """Lists, pins and rolls back versions. The methods load files, so they run in a thread."""

    def __init__(self, store: Store, runtime: Runtime) -> None:
        self._runtime = runtime
        self._store = store

    def list_versions(self, request: pb.ListVersionsRequest) -> pb.ListVersionsResponse:
        response = pb.ListVersionsResponse()
        for kind in [kind_named(request.kind)] if request.kind else KINDS.values():
            slot, serving = self._slot(kind), self._serving(kind)
            for listed in list_versions(self._store, kind):
                entry = response.versions.add(**asdict(listed), serving=listed.version == serving)
                if slot and (refusal := slot.refusals.get(listed.version)):
                    entry.error = str(refusal.error)
        return response

    def pin(self, request: pb.PinVersionRequest) -> pb.PinVersionResponse:
        kind = kind_named(request.kind)
        if request.version:
            open_verified(self._store.find(kind, request.version), self._try_loading)
        self._store.pin(kind, request.version or None)
        return pb.PinVersionResponse(serving=self._refreshed(kind))

    def roll_back(self, request: pb.RollBackRequest) -> pb.RollBackResponse:
        kind = kind_named(request.kind)
        self._store.roll_back(kind, self._refreshed(kind) or None, self._try_loading)
        return pb.RollBackResponse(serving=self._refreshed(kind))

    def _slot(self, kind: Kind) -> Slot[Any] | None:
        """None for a kind that is served elsewhere, as by Triton, which follows the same store."""
        return next((slot for slot in self._runtime.slots if slot.kind == kind), None)

    def _try_loading(self, artifact: Artifact) -> None:
        if slot := self._slot(artifact.kind):
            slot.load(artifact)

    def _serving(self, kind: Kind) -> str:
        slot = self._slot(kind)
        return slot.loaded.artifact.version if slot and slot.loaded else ""

    def _refreshed(self, kind: Kind) -> str:
        if slot := self._slot(kind):
            slot.refresh()
        return self._serving(kind)


def methods(store: Store, runtime: Runtime) -> list[Method]:
    admin = Admin(store, runtime)
    service = pb.DESCRIPTOR.services_by_name["AdminService"].methods_by_name

    def in_thread(name: str, handle: Any) -> Method:
        async def run(request: Any, _: Context) -> Any:
            return await asyncio.to_thread(handle, request)

        return Method(service[name], run, Role.ADMIN)

    return [
        in_thread("ListVersions", admin.list_versions),
        in_thread("PinVersion", admin.pin),
        in_thread("RollBack", admin.roll_back),
    ]
