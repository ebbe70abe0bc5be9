"""The LLM proxy: a request goes to the chosen node as it came, and its answer comes back so."""

import asyncio
import functools
from urllib.parse import quote

import orjson
from aiohttp import web

from gateway_plugin.api.admission import RequestScope
from gateway_plugin.api.http.handling import admit, error_response, json_response, read_body
from gateway_plugin.api.status import CANCELLED, explain
from gateway_plugin.config.server import Role
from gateway_plugin.config.traffic import AUTO
from gateway_plugin.errors import InvalidInput, Unavailable
from gateway_plugin.protocols import PROTOCOLS
from gateway_plugin.protocols.protocol import Protocol
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.plan import Plan, make_plan
from gateway_plugin.proxy.request import ProxyRequest, read_call, request_id
from gateway_plugin.proxy.upstream import ClientLeft
from gateway_plugin.runtime.snapshot import Mode
from gateway_plugin.server.gateway import Gateway

_PLAIN = " !\"#$&'()*+,/:;<=>?@[\\]^`{|}"
_quote = functools.lru_cache(1024)(functools.partial(quote, safe=_PLAIN))


def proxy_routes(gateway: Gateway) -> list[web.RouteDef]:
    def post(protocol: Protocol) -> web.RouteDef:
        async def handle(request: web.Request) -> web.StreamResponse:
            return await _proxy(gateway, protocol, request)

        return web.post(f"/v1{protocol.path}", handle)

    async def models(request: web.Request) -> web.Response:
        with RequestScope(gateway, "http:models") as visit:
            allowed = admit(gateway, visit, request, Role.CLIENT).models
            config = gateway.config
            named = [name for name in config.models if allowed is None or name in allowed]
            entries = [
                {"id": name, "object": "model", "created": 0, "owned_by": "assay"}
                for name in dict.fromkeys([AUTO, *named, *config.routing.aliases])
            ]
            return json_response({"object": "list", "data": entries})
        return error_response(visit)

    return [*map(post, PROTOCOLS), web.get("/v1/models", models)]


def routing_headers(plan: Plan, model: str, node: str = "") -> dict[str, str]:
    """Names are percent-encoded where they are not ASCII."""
    headers = {"x-assay-model": model, "x-assay-node": node}
    if decision := plan.decision:
        headers["x-assay-reason"] = decision.reason
        headers["x-assay-artifact-version"] = decision.artifact_version
        if plan.mode is Mode.SHADOW:
            headers["x-assay-shadow-model"] = decision.model
    return {name: _quote(value) for name, value in headers.items() if value}


class _Stream:
    """The client's end of a streamed answer. Its headers go out with the first event."""

    def __init__(self, request: web.Request) -> None:
        self._request = request
        self.response: web.StreamResponse | None = None

    async def send(self, exchange: Attempt, events: bytes) -> None:
        try:
            if self.response is None:
                self.response = web.StreamResponse(headers=_headers(exchange))
                self.response.content_type = "text/event-stream"
                self.response.headers.update(
                    {"cache-control": "no-cache", "x-accel-buffering": "no"}
                )
                await self.response.prepare(self._request)
            async with asyncio.timeout(exchange.plan.config.upstream.silence_seconds):
                await self.response.write(events)
        except OSError as error:
            if transport := self._request.transport:
                transport.abort()
            raise ClientLeft from error


async def _proxy(gateway: Gateway, protocol: Protocol, request: web.Request) -> web.StreamResponse:
    call_id = request_id(request.headers)
    stream = _Stream(request)
    with RequestScope(gateway, f"http:{protocol.name}") as visit:
        caller = admit(gateway, visit, request, Role.CLIENT)
        body = await read_body(gateway, request)
        call = read_call(protocol, body, request.headers, caller, call_id)
        plan = await _plan(gateway, call)
        try:
            exchange = await gateway.dispatcher.forward(call, plan, stream.send)
            if stream.response is None:
                return _whole(exchange, visit)
            if exchange.outcome is not Outcome.OK:
                visit.status, message = explain(Unavailable(f"the node {exchange.fault}"))
                if not exchange.answer.errored:
                    await stream.send(exchange, protocol.error_event(message))
        except ClientLeft:
            visit.status = CANCELLED
    if stream.response is not None:
        return stream.response
    response = error_response(visit, protocol)
    response.headers["x-request-id"] = call_id
    return response


async def _plan(gateway: Gateway, call: ProxyRequest) -> Plan:
    """Requests that arrive together are all read, then all routed, then all sent on.

    Each stage then finds its code and tables in the CPU's cache, where the one before left them.
    """
    if gateway.in_flight == 1:
        return await make_plan(gateway.snapshot, gateway.fleet, call)
    await asyncio.sleep(0)
    plan = await make_plan(gateway.snapshot, gateway.fleet, call)
    await asyncio.sleep(0)
    return plan


def _headers(exchange: Attempt) -> dict[str, str]:
    """None of the node's own headers is passed on."""
    headers = routing_headers(exchange.plan, exchange.model, exchange.node_name)
    headers["x-request-id"] = exchange.call.id
    return headers


def _whole(exchange: Attempt, visit: RequestScope) -> web.Response:
    body = exchange.body
    if exchange.outcome is Outcome.REJECTED:
        visit.status, _ = explain(InvalidInput())
        try:
            orjson.loads(body)
        except orjson.JSONDecodeError:
            words = body[:1000].decode(errors="replace")
            error = exchange.call.protocol.error_body(exchange.status, visit.status.code, words)
            body = orjson.dumps(error)
    return web.Response(
        body=body,
        status=exchange.status,
        headers=_headers(exchange),
        content_type="application/json",
    )
