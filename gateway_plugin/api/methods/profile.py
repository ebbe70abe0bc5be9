"""assay.v1.ProfileService."""

import asyncio
from collections.abc import Collection, Sequence

from assay.v1 import profile_pb2 as pb
from gateway_plugin.access import Caller
from gateway_plugin.api.method import Context, Method
from gateway_plugin.artifacts.artifact import MIRT
from gateway_plugin.artifacts.slot import Loaded
from gateway_plugin.config.server import Role
from gateway_plugin.errors import NotFound
from gateway_plugin.gateway import Gateway
from gateway_plugin.profiles.abilities import Abilities


def methods(gateway: Gateway) -> list[Method]:
    mirt = gateway.watch(MIRT, Abilities.load)

    def describe(request: pb.ProfileRequest, caller: Caller) -> pb.ProfileResponse:
        abilities = mirt.loaded
        if not abilities:
            raise NotFound("no profile is published; `assay train mirt` makes one")
        names = _chosen(request.models, abilities.model.models, caller)
        response = pb.ProfileResponse(models=(pb.ModelProfile(model=name) for name in names))
        _add_abilities(response, abilities)
        return response

    async def profile(request: pb.ProfileRequest, context: Context) -> pb.ProfileResponse:
        # A fit may hold thousands of models, which would hold up the event loop.
        return await asyncio.to_thread(describe, request, context.caller)

    service = pb.DESCRIPTOR.services_by_name["ProfileService"].methods_by_name
    return [Method(service["Profile"], profile, Role.CLIENT, "/v1/profile")]


def _chosen(asked: Sequence[str], known: Collection[str], caller: Caller) -> list[str]:
    """To a key, a model that it may not use does not exist."""
    visible = known if caller.models is None else [name for name in known if name in caller.models]
    for name in asked:
        if name not in visible:
            raise NotFound(f"there is no profile of the model {name!r}")
    return list(dict.fromkeys(asked or visible))


def _add_abilities(response: pb.ProfileResponse, loaded: Loaded[Abilities]) -> None:
    dimensions = loaded.model.dimensions
    response.mirt_version = loaded.artifact.version
    for dimension in dimensions:
        response.dimensions.add(name=dimension.name, benchmarks=dimension.benchmarks)
    for profile in response.models:
        if found := loaded.model.models.get(profile.model):
            profile.answers = found.answers
            values = zip(dimensions, found.ability, found.standard_error, strict=True)
            for dimension, value, error in values:
                profile.abilities.add(name=dimension.name, value=value, standard_error=error)
