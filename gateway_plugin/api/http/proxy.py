"""The LLM proxy's HTTP routes: chat completions, Responses, Messages, and the list of models."""

import asyncio
from functools import partial

import orjson
from aiohttp import web

from gateway_plugin.api.admission import Admission, RequestScope
from gateway_plugin.api.http.handling import admit, error_response, json_response, read_body
from gateway_plugin.api.routing_headers import reply_headers
from gateway_plugin.api.status import CANCELLED, explain
from gateway_plugin.config.server import Role
from gateway_plugin.config.traffic import AUTO
from gateway_plugin.errors import InvalidInput, Unavailable
from gateway_plugin.protocols import PROTOCOLS
from gateway_plugin.protocols.protocol import Protocol
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.request import read_request, request_id
from gateway_plugin.proxy.service import ProxyService


def proxy_routes(admission: Admission, proxy: ProxyService) -> list[web.RouteDef]:
    return [
        *(web.post(f"/v1{one.path}", partial(_proxy, admission, proxy, one)) for one in PROTOCOLS),
        web.get("/v1/models", partial(_list_models, admission)),
    ]


async def _proxy(
    admission: Admission, proxy: ProxyService, protocol: Protocol, http: web.Request
) -> web.StreamResponse:
    identifier = request_id(http.headers)
    stream = _ClientStream(http)
    with admission.scope(f"http:{protocol.name}") as scope:
        caller = admit(scope, http, Role.CLIENT)
        body = await read_body(scope, http)
        request = read_request(protocol, body, http.headers, caller, identifier)
        plan = await proxy.plan(request)
        try:
            attempt = await proxy.forward(request, plan, stream.send)
            if stream.response is None:
                return _unstreamed_response(attempt, scope)
            if attempt.outcome is not Outcome.OK:
                scope.status, message = explain(Unavailable(f"the node {attempt.fault}"))
                if not attempt.answer.errored:
                    await stream.send(attempt, protocol.error_event(message))
        except _ClientLeft:
            scope.status = CANCELLED
    if stream.response is not None:
        return stream.response
    response = error_response(scope, protocol)
    response.headers["x-request-id"] = identifier
    return response


async def _list_models(admission: Admission, http: web.Request) -> web.Response:
    with admission.scope("http:models") as scope:
        allowed = admit(scope, http, Role.CLIENT).models
        named = [name for name in scope.config.models if allowed is None or name in allowed]
        entries = [
            {"id": name, "object": "model", "created": 0, "owned_by": "assay"}
            for name in dict.fromkeys([AUTO, *named, *scope.config.routing.aliases])
        ]
        return json_response({"object": "list", "data": entries})
    return error_response(scope)


class _ClientLeft(Exception):
    """The client has gone, or has stopped reading."""


class _ClientStream:
    """The client's end of a streamed answer. Its headers go out with the first event."""

    def __init__(self, http: web.Request) -> None:
        self._http = http
        self.response: web.StreamResponse | None = None

    async def send(self, attempt: Attempt, events: bytes) -> None:
        try:
            if self.response is None:
                unbuffered = {"cache-control": "no-cache", "x-accel-buffering": "no"}
                self.response = web.StreamResponse(headers=reply_headers(attempt) | unbuffered)
                self.response.content_type = "text/event-stream"
                await self.response.prepare(self._http)
            async with asyncio.timeout(attempt.plan.config.upstream.silence_seconds):
                await self.response.write(events)
        except OSError as error:
            if transport := self._http.transport:
                transport.abort()
            raise _ClientLeft from error


def _unstreamed_response(attempt: Attempt, scope: RequestScope) -> web.Response:
    """The node's body. A rejection that is not JSON is put in the protocol's form of an error."""
    body = attempt.body
    if attempt.outcome is Outcome.REJECTED:
        scope.status, _ = explain(InvalidInput())
        try:
            orjson.loads(body)
        except orjson.JSONDecodeError:
            words = body[:1000].decode(errors="replace")
            error = attempt.request.protocol.error_body(attempt.status, scope.status.code, words)
            body = orjson.dumps(error)
    return web.Response(
        body=body,
        status=attempt.status,
        headers=reply_headers(attempt),
        content_type="application/json",
    )
