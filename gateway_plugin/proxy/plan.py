"""From the model name that a client sent to the models that may answer."""

import logging
from typing import NamedTuple

from gateway_plugin.config import Config
from gateway_plugin.config.traffic import AUTO, is_auto
from gateway_plugin.errors import AssayError, NotFound, PermissionDenied
from gateway_plugin.nodes.fleet import Fleet
from gateway_plugin.nodes.node import Node
from gateway_plugin.proxy.request import ProxyRequest
from gateway_plugin.routing.decision import Decision, Needs, RouteQuery, parse_quality
from gateway_plugin.routing.exploration import explore
from gateway_plugin.runtime.snapshot import Mode, Snapshot

log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """`models` are in order of preference. In shadow mode they do not follow `decision`.

    `propensity` is the chance that the first model had, for a request that is to be learned from.
    """

    config: Config
    models: tuple[str, ...]
    mode: Mode = Mode.NAMED
    decision: Decision | None = None
    node: Node | None = None
    propensity: float | None = None

    def groups(self, fleet: Fleet, call: ProxyRequest) -> list[list[Node]]:
        """The nodes that may answer, model by model."""
        if self.node:
            return [[self.node]]
        return [fleet.speaking(model, call.protocol.name) for model in self.models]


async def make_plan(snapshot: Snapshot, fleet: Fleet, call: ProxyRequest) -> Plan:
    config = snapshot.config
    if call.node_tag is not None:
        node = fleet.find(call.node_tag)
        if node is None or node.model not in config.models:
            raise NotFound("the node that holds `previous_response_id` has left")
        return Plan(config, _named(config, call, node.model), node=node)

    target = config.routing.aliases.get(call.model, call.model)
    shadowed = call.model if call.model in config.models else target
    if config.routing.shadow and not is_auto(shadowed):
        models = _named(config, call, shadowed)
        try:
            query = _query(config, call, target if is_auto(target) else AUTO)
            decision, _ = await snapshot.route(query, call.affinity)
        except AssayError as error:
            log.debug("no shadow decision: %s", error)
            return Plan(config, models)
        return Plan(config, models, Mode.SHADOW, decision)

    if not is_auto(target):
        return Plan(config, _named(config, call, target))
    decision, mode = await snapshot.route(_query(config, call, target), call.affinity)
    propensity = None
    if config.learning.enabled and call.caller.fan_out:
        decision, propensity = explore(decision, call.affinity, config.learning.exploration)
    return Plan(config, (decision.model, *decision.fallbacks), mode, decision, None, propensity)


def _named(config: Config, call: ProxyRequest, model: str) -> tuple[str]:
    if model not in config.models:
        raise NotFound(f"there is no model {model[:100]!r}: send `auto`, or see /v1/models")
    if call.caller.models is not None and model not in call.caller.models:
        raise PermissionDenied(f"the key {call.caller.name} may not use {model}")
    return (model,)


def _query(config: Config, call: ProxyRequest, target: str) -> RouteQuery:
    quality = config.routing.quality if target == AUTO else target.partition(":")[2]
    prompt = call.prompt
    needs = Needs(
        prompt.input_tokens,
        prompt.max_output_tokens,
        prompt.features,
        call.caller.models,
        config.routing.max_cost_usd,
    )
    return RouteQuery(prompt.turns, parse_quality(quality), needs)
