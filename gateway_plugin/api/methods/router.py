"""assay.v1.RouterService."""

from assay.v1 import router_pb2 as pb
from gateway_plugin.access import Caller
from gateway_plugin.api.method import Context, Method
from gateway_plugin.config import Config
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput, TooLarge
from gateway_plugin.gateway import Gateway
from gateway_plugin.routing.decision import (
    MAX_QUALITY,
    Comparison,
    Decision,
    Feature,
    Needs,
    RouteQuery,
    parse_quality,
)


def methods(gateway: Gateway) -> list[Method]:
    async def route(request: pb.RouteRequest, context: Context) -> pb.RouteResponse:
        query = _query(request, gateway.config, context.caller)
        return _response(await gateway.route(query, context.caller, context.deadline))

    service = pb.DESCRIPTOR.services_by_name["RouterService"].methods_by_name
    return [Method(service["Route"], route, Role.CLIENT, "/v1/route")]


def _query(request: pb.RouteRequest, config: Config, caller: Caller) -> RouteQuery:
    if not request.HasField("prompt"):
        raise InvalidInput("`prompt` is required")
    if len(request.probe) > config.limits.max_batch:
        raise TooLarge(f"a probe holds at most {config.limits.max_batch} comparisons")
    if request.max_quality:
        quality = MAX_QUALITY
    elif request.HasField("quality"):
        quality = parse_quality(request.quality)
    else:
        quality = parse_quality(config.routing.quality)
    return RouteQuery(
        (*request.earlier_turns, request.prompt),
        quality,
        _needs(request.needs, config.routing.max_cost_usd, caller.models),
        tuple(Comparison(one.winner, one.loser) for one in request.probe),
    )


def _needs(asked: pb.Needs, ceiling: float | None, allowed: frozenset[str] | None) -> Needs:
    """A request can narrow what the configuration and its key allow, and never widen it."""
    if not asked.ByteSize():
        return Needs(allowed=allowed, max_cost=ceiling)
    if asked.allowed_models:
        named = frozenset(asked.allowed_models)
        allowed = named if allowed is None else allowed & named
    if asked.HasField("max_cost_usd"):
        if not asked.max_cost_usd >= 0:
            raise InvalidInput("`max_cost_usd` cannot be negative")
        ceiling = min(asked.max_cost_usd, ceiling or asked.max_cost_usd)
    try:
        features = frozenset(map(Feature, asked.features))
    except ValueError as error:
        raise InvalidInput(f"`features` takes {', '.join(Feature)}") from error
    return Needs(
        asked.input_tokens or None, asked.max_output_tokens or None, features, allowed, ceiling
    )


def _response(decision: Decision) -> pb.RouteResponse:
    response = pb.RouteResponse(
        model=decision.model,
        fallbacks=decision.fallbacks,
        baseline=decision.baseline,
        reason=decision.reason,
        mixture=decision.mixture,
        truncated=decision.truncated,
        artifact_version=decision.artifact_version,
    )
    for one in decision.candidates:
        response.candidates.add(
            model=one.model,
            quality=one.quality,
            cost=one.cost,
            evidence=one.evidence,
            output_tokens=one.output_tokens,
            excluded=one.excluded,
        )
    return response
