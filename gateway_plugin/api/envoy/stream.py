"""One ext_proc stream, which carries the headers and bodies of one HTTP request and its reply."""

from urllib.parse import quote

from gateway_plugin.api.admission import RequestScope
from gateway_plugin.api.envoy.addresses import Addresses
from gateway_plugin.api.envoy.messages import (
    DESTINATION,
    BodyMode,
    Message,
    Modes,
    ask_for_body,
    body_replies,
    change_headers,
    headers_of,
    reply_to,
    upstream_address,
)
from gateway_plugin.api.routing_headers import MODEL, NAMES, reply_headers, routing_headers
from gateway_plugin.api.status import CANCELLED, OK, Status, explain
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput, NotFound, Overloaded, TooLarge, Unavailable
from gateway_plugin.protocols import CHAT, PROTOCOLS
from gateway_plugin.protocols.protocol import Protocol
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.reply import ReplyReader
from gateway_plugin.proxy.request import ProxyRequest, read_request, request_id
from gateway_plugin.proxy.service import ProxyService
from gateway_plugin.runtime.access import Caller, bearer_token

_GATEWAY_MODEL = "x-gateway-model-name"
# Neither a client's copy of these nor a node's survives.
_OURS = (*NAMES, _GATEWAY_MODEL, DESTINATION)
_ERRORS = {Outcome.REJECTED: InvalidInput, Outcome.RATE_LIMITED: Overloaded}


class ExtProcStream:
    """Answers Envoy's messages about one request, with the proxy service's decisions.

    `protocol` is None for a request that is not for an answer, which passes unread.
    """

    def __init__(
        self, proxy: ProxyService, addresses: Addresses, scope: RequestScope, first: Message
    ) -> None:
        self._proxy = proxy
        self._addresses = addresses
        self._scope = scope
        self._modes = Modes.of(first)
        self._headers = headers_of(first.request_headers)
        self.id = request_id(self._headers)
        self.protocol = None if first.request_headers.end_of_stream else _protocol(self._headers)
        self._unwanted = [*_OURS, "accept-encoding"] if self.protocol else [*_OURS]
        self._body = bytearray()
        self._caller: Caller
        self._believed = False
        self._attempt: Attempt | None = None
        self._reader: ReplyReader | None = None
        self._rewrites = False
        self._outcome_seen = False

    def admit(self, envoy_key: str) -> None:
        """Check the client's key, or only Envoy's if that has the client role too.

        Only a relay is believed about answers, or any client could pose as Envoy to frame a node.
        """
        scope, keyring = self._scope, self._scope.keyring
        own = bearer_token(self._headers.get("authorization"), self._headers.get("x-api-key"))
        self._believed = keyring.open or bool(envoy_key)
        if keyring.open or not envoy_key:
            self._caller = scope.admit(own, Role.CLIENT)
        elif Role.CLIENT in (envoy := scope.admit(envoy_key, Role.RELAY)).roles:
            self._caller = envoy
            return
        else:
            self._caller = keyring.admit(own, Role.CLIENT)
        if not keyring.open:
            self._unwanted += ["authorization", "x-api-key"]

    async def answer(self, message: Message) -> list[Message]:
        match phase := message.WhichOneof("request"):
            case "request_headers":
                return self._request_headers()
            case "request_body":
                part = message.request_body
                return await self._request_body(part.body, part.end_of_stream)
            case "response_headers":
                return [await self._response_headers(message)]
            case "response_body":
                return self._response_body(message.response_body)
            case "request_trailers" if self.protocol and self._body and self._modes.request.duplex:
                return [*await self._route(self.protocol, last=False), reply_to(phase)]
            case "response_trailers" if self._reader and self._modes.response.duplex:
                rest = self._read_reply(b"", last=True)
                return [
                    *body_replies("response", self._modes.response, rest, False),
                    reply_to(phase),
                ]
        return [reply_to(phase)]

    def close(self) -> Status:
        """End the attempt, and return the status to count for the request."""
        attempt = self._attempt
        if attempt is None:
            return OK
        if not (self._believed and self._outcome_seen):
            self._proxy.abandon(attempt)
            return OK
        self._proxy.finish(attempt)
        if attempt.outcome in (Outcome.OK, Outcome.CANCELLED):
            return OK if attempt.outcome is Outcome.OK else CANCELLED
        return explain(_ERRORS.get(attempt.outcome, Unavailable)(attempt.fault))[0]

    def _request_headers(self) -> list[Message]:
        if self.protocol and self._modes.request.duplex:
            return []  # The reply carries the routing headers, so it waits for the body.
        reply = change_headers(reply_to("request_headers"), self._unwanted, {})
        if self.protocol and self._modes.request is BodyMode.NONE:
            ask_for_body(reply, self._modes)
        return [reply]

    async def _request_body(self, piece: bytes, last: bool) -> list[Message]:
        mode = self._modes.request
        if self.protocol is None or self._attempt:
            return body_replies("request", mode, piece if mode.duplex else None, last)
        self._body += piece
        if len(self._body) > (limit := self._scope.config.limits.max_body_bytes):
            raise TooLarge(f"the body is over {limit} bytes (limits.max_body_bytes)")
        if mode.in_pieces and not last:
            return body_replies("request", mode, b"", last)
        return await self._route(self.protocol, last)

    async def _route(self, protocol: Protocol, last: bool) -> list[Message]:
        body, self._body = bytes(self._body), bytearray()
        request = read_request(protocol, body, self._headers, self._caller, self.id)
        name, headers = await self._decide(request)
        if name != request.model or request.node_tag:
            body = request.payload(name)
        headers[_GATEWAY_MODEL] = headers.get(MODEL, "")

        replies = body_replies("request", self._modes.request, body, last)
        if self._modes.request.duplex:
            replies.insert(0, reply_to("request_headers"))
        elif "content-length" in self._headers or not self._headers:
            headers["content-length"] = str(len(body))
        change_headers(replies[0], self._unwanted, headers)
        return replies

    async def _decide(self, request: ProxyRequest) -> tuple[str, dict[str, str]]:
        """The model's name for the body, and the headers that Envoy routes by."""
        try:
            plan = await self._proxy.plan(request)
        except NotFound:
            if request.node_tag or request.caller.models is not None:
                raise
            # Envoy may well serve models that Assay has not been told of.
            return request.model, {MODEL: quote(request.model[:200], safe="/:@", errors="replace")}
        self._attempt = attempt = self._proxy.reserve(request, plan)
        headers = routing_headers(attempt)
        if attempt.node and (addresses := await self._addresses.of(attempt.node)):
            headers[DESTINATION] = addresses[0]
        return attempt.served_model, headers

    async def _response_headers(self, message: Message) -> Message:
        reply, attempt = reply_to("response_headers"), self._attempt
        headers = headers_of(message.response_headers)
        if attempt is None or ":status" not in headers:
            return change_headers(reply, _OURS, {})
        status, mode = int(headers[":status"]), self._modes.response
        # Envoy may have retried, or ignored the pick, so the node is the one that Envoy names.
        node = await self._addresses.find(upstream_address(message), attempt.model, status == 200)
        self._proxy.reassign(attempt, node)
        self._reader = ReplyReader(attempt, status, headers)
        self._outcome_seen = status != 200
        sees_whole_body = mode.in_pieces or mode is BodyMode.BUFFERED
        self._rewrites = self._reader.changes_ids and node is not None and sees_whole_body
        if message.response_headers.end_of_stream:
            self._read_reply(b"", last=True)
        unwanted = (*_OURS, "content-length") if self._rewrites else _OURS
        return change_headers(reply, unwanted, reply_headers(attempt))

    def _response_body(self, part: Message) -> list[Message]:
        mode, piece, last = self._modes.response, part.body, part.end_of_stream
        passed = self._read_reply(piece, last or mode is BodyMode.BUFFERED)
        unchanged = passed is piece and not mode.duplex
        return body_replies("response", mode, None if unchanged else passed, last)

    def _read_reply(self, piece: bytes, last: bool) -> bytes:
        """What the client gets for this piece. A stream that was cut short ends in an error."""
        attempt, reader = self._attempt, self._reader
        if not (attempt and reader and attempt.status == 200):
            return piece
        self._outcome_seen = True
        whole = reader.feed(piece, last)
        passed = whole if self._rewrites else piece
        cut_short = attempt.outcome is Outcome.FAILED and not attempt.answer.errored
        if cut_short and reader.streamed and self._modes.response.in_pieces:
            passed += b"\n\n" + attempt.request.protocol.error_event(f"the node {attempt.fault}")
        return passed


def _protocol(headers: dict[str, str]) -> Protocol | None:
    """The protocol of the request's path, under any prefix. With no headers, chat completions."""
    if not headers:
        return CHAT
    if headers.get(":method") != "POST":
        return None
    path = headers.get(":path", "").partition("?")[0].rstrip("/")
    # Other APIs have paths that end in /messages.
    return next(
        (one for one in PROTOCOLS if path.endswith(one.path if one is CHAT else f"/v1{one.path}")),
        None,
    )
