"""What the HTTP handlers share: admission, bodies and errors."""

import asyncio
import math
from urllib.parse import urlsplit

import orjson
from aiohttp import web

from gateway_plugin.api.admission import RequestScope
from gateway_plugin.config.server import Role, is_loopback
from gateway_plugin.errors import InvalidInput, PermissionDenied, TooLarge
from gateway_plugin.protocols import CHAT
from gateway_plugin.protocols.protocol import Protocol
from gateway_plugin.runtime.access import Caller, bearer_token

_BODY_SECONDS = 60.0


def admit(scope: RequestScope, request: web.Request, role: Role) -> Caller:
    headers = request.headers
    if scope.keyring.open and "origin" in headers:
        _check_origin(headers["origin"], request.host, scope.config.server.host)
    return scope.admit(bearer_token(headers.get("authorization"), headers.get("x-api-key")), role)


def _check_origin(origin: str, host: str, bound_to: str) -> None:
    """Refuse cross-site requests, or with no keys any web page could spend money."""
    try:
        page = urlsplit(origin)
        if is_loopback(page.hostname or ""):
            return
        if page.netloc == host and not is_loopback(bound_to):
            return
    except ValueError:
        pass
    raise PermissionDenied("a gateway without keys takes no request from another site's page")


async def read_body(scope: RequestScope, request: web.Request) -> bytes:
    limit = scope.config.limits.max_body_bytes
    # A small body has usually arrived with its headers, and then needs no timer.
    if request.content.is_eof() and request.content.total_bytes <= limit:
        return request.content.read_nowait()
    pieces: list[bytes] = []
    size = 0
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while max(size, request.content_length or 0) <= limit:
                if not (piece := await request.content.readany()):
                    return b"".join(pieces)
                pieces.append(piece)
                size += len(piece)
    except (TimeoutError, ConnectionError, web.RequestPayloadError) as error:
        raise InvalidInput("the body did not arrive whole") from error
    raise TooLarge(f"the body is over {limit} bytes (limits.max_body_bytes)")


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


def error_response(scope: RequestScope, protocol: Protocol = CHAT) -> web.Response:
    status = scope.status
    body = protocol.error_body(status.http, status.code, scope.message)
    response = json_response(body, status.http)
    if scope.retry_after is not None:
        response.headers["retry-after"] = str(math.ceil(scope.retry_after))
    return response
