"""assay.v1.ProfileService."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import nullcontext

from assay.v1 import profile_pb2 as pb
from gateway_plugin.api.methods.method import Context, Method
from gateway_plugin.artifacts.artifact import MIRT, SAE
from gateway_plugin.artifacts.slot import Loaded
from gateway_plugin.config.server import Role
from gateway_plugin.errors import NotFound
from gateway_plugin.profiles.abilities import Abilities
from gateway_plugin.profiles.gaps import KnownGaps
from gateway_plugin.runtime.access import Caller
from gateway_plugin.runtime.runtime import Runtime


def methods(runtime: Runtime) -> list[Method]:
    mirt = runtime.watch(MIRT, Abilities.load)
    sae = runtime.watch(SAE, KnownGaps.load)
    # Prompts take turns, so that they cannot fill the thread pool or the cores that route.
    reading = asyncio.Lock()

    def describe(request: pb.ProfileRequest, caller: Caller) -> pb.ProfileResponse:
        abilities, gaps = mirt.loaded, sae.loaded
        if not abilities and not gaps:
            raise NotFound("no profile is published; `assay train mirt` or `train sae` makes one")
        known = {
            **dict.fromkeys(abilities.model.models if abilities else ()),
            **dict.fromkeys(gaps.model.by_model if gaps else ()),
        }
        names = _chosen(request.models, known, caller)
        response = pb.ProfileResponse(models=(pb.ModelProfile(model=name) for name in names))
        if abilities:
            _add_abilities(response, abilities)
        if gaps:
            _add_gaps(response, gaps.model, request.prompt)
        return response

    async def profile(request: pb.ProfileRequest, context: Context) -> pb.ProfileResponse:
        # A fit may hold thousands of models, which would hold up the event loop.
        async with reading if request.prompt else nullcontext():
            return await asyncio.to_thread(describe, request, context.caller)

    service = pb.DESCRIPTOR.services_by_name["ProfileService"].methods_by_name
    return [Method(service["Profile"], profile, Role.CLIENT, "/v1/profile")]


def _chosen(asked: Sequence[str], known: Collection[str], caller: Caller) -> list[str]:
    """The models to describe. One that the key may not use is reported as unknown."""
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


def _add_gaps(response: pb.ProfileResponse, known: KnownGaps, prompt: str) -> None:
    response.sae_version = known.version
    activations = known.activations(prompt).tolist() if prompt else None
    for profile in response.models:
        for gap in known.by_model.get(profile.model, ()):
            profile.gaps.add(
                concept=gap.concept,
                label=gap.label,
                score=gap.score,
                low=gap.low,
                high=gap.high,
                expected=gap.expected,
                q_value=gap.q_value,
                examples=gap.examples,
                touched=activations is not None and activations[gap.concept] >= gap.threshold,
            )
