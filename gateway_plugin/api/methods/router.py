"""assay.v1.RouterService."""

from assay.v1 import router_pb2 as pb
from gateway_plugin.api.methods.method import Context, Method, Reply
from gateway_plugin.config import Config
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput, TooLarge
from gateway_plugin.proxy.request import affinity_of
from gateway_plugin.routing.decision import (
    MAX_QUALITY,
    Comparison,
    Feature,
    Needs,
    RouteQuery,
    parse_quality,
)
from gateway_plugin.runtime.access import Caller
from gateway_plugin.runtime.runtime import Runtime
from gateway_plugin.telemetry.metrics import Metrics


def methods(runtime: Runtime, metrics: Metrics) -> list[Method]:
    async def route(request: pb.RouteRequest, context: Context) -> Reply:
        snapshot = runtime.snapshot
        query = _query(request, snapshot.config, context.caller)
        affinity = affinity_of(context.caller, query.turns[0])
        decision, mode = await snapshot.route(query, affinity, context.deadline)
        metrics.count_decision(decision, mode, decision.model, decision.baseline)
        return decision._asdict() | {"candidates": [one._asdict() for one in decision.candidates]}

    service = pb.DESCRIPTOR.services_by_name["RouterService"].methods_by_name
    return [Method(service["Route"], route, Role.CLIENT, "/v1/route")]


def _query(request: pb.RouteRequest, config: Config, caller: Caller) -> RouteQuery:
    if not request.HasField("prompt"):
        raise InvalidInput("`prompt` is required")
    probe = request.probe
    if len(probe) > config.limits.max_batch:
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
        tuple(Comparison(one.winner, one.loser) for one in probe),
    )


def _needs(asked: pb.Needs, ceiling: float | None, allowed: frozenset[str] | None) -> Needs:
    """A request can narrow what the configuration and its key allow, and never widen it."""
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
