"""One HTTP request's way through Envoy, as Assay is told of it."""

from itertools import takewhile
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
from gateway_plugin.api.envoy.watch import Watch
from gateway_plugin.api.http.proxy import routing_headers
from gateway_plugin.api.status import CANCELLED, OK, Status, explain
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput, NotFound, Overloaded, TooLarge, Unavailable
from gateway_plugin.nodes.fleet import leases
from gateway_plugin.nodes.node import Node
from gateway_plugin.protocols import CHAT, PROTOCOLS
from gateway_plugin.protocols.protocol import Protocol
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.plan import Plan, make_plan
from gateway_plugin.proxy.request import ProxyRequest, read_call, request_id
from gateway_plugin.proxy.service import give_up
from gateway_plugin.runtime.access import Caller, bearer_token
from gateway_plugin.server.gateway import Gateway

_MODEL = "x-assay-model"
_GATEWAY_MODEL = "x-gateway-model-name"
# Neither a client's copy of these nor a node's survives.
_OURS = (
    _MODEL,
    "x-assay-node",
    "x-assay-reason",
    "x-assay-artifact-version",
    "x-assay-shadow-model",
    _GATEWAY_MODEL,
    DESTINATION,
)
_ERRORS = {Outcome.REJECTED: InvalidInput, Outcome.RATE_LIMITED: Overloaded}


class ExtProcStream:
    """`protocol` is None for a request that is not for an answer, which passes unread."""

    def __init__(self, gateway: Gateway, addresses: Addresses, first: Message) -> None:
        self._gateway = gateway
        self._addresses = addresses
        self._modes = Modes.of(first)
        self._headers = headers_of(first.request_headers)
        self.id = request_id(self._headers)
        self.protocol = None if first.request_headers.end_of_stream else _protocol(self._headers)
        self._unwanted = [*_OURS, "accept-encoding"] if self.protocol else [*_OURS]
        self._body = bytearray()
        self._caller: Caller
        self._believed = False
        self._exchange: Attempt | None = None
        self._held: Node | None = None
        self._watch: Watch | None = None

    def admit(self, visit: RequestScope, envoy_key: str) -> None:
        """A client shows its own key, unless Envoy's key has the client role too.

        Only a relay is believed about answers, or any client could pose as Envoy to frame a node.
        """
        keyring = self._gateway.snapshot.keyring
        own = bearer_token(self._headers.get("authorization"), self._headers.get("x-api-key"))
        self._believed = keyring.open or bool(envoy_key)
        if keyring.open or not envoy_key:
            self._caller = visit.admit(own, Role.CLIENT)
        elif Role.CLIENT in (envoy := visit.admit(envoy_key, Role.RELAY)).roles:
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
            case "response_trailers" if self._watch and self._modes.response.duplex:
                rest = self._watch.read(b"", last=True)
                return [
                    *body_replies("response", self._modes.response, rest, False),
                    reply_to(phase),
                ]
        return [reply_to(phase)]

    def close(self) -> Status:
        """Give back the node's place, and record what was seen."""
        exchange = self._exchange
        if exchange is None:
            return OK
        if self._held:
            self._held.health.release()
        if not (self._believed and self._watch and self._watch.informed):
            self._gateway.count_plan(exchange.plan, exchange.model)
            return OK
        self._gateway.record(exchange)
        if exchange.outcome in (Outcome.OK, Outcome.CANCELLED):
            return OK if exchange.outcome is Outcome.OK else CANCELLED
        return explain(_ERRORS.get(exchange.outcome, Unavailable)(exchange.fault))[0]

    def _request_headers(self) -> list[Message]:
        if self.protocol and self._modes.request.duplex:
            return []  # The reply carries the routing headers, so it waits for the body.
        reply = change_headers(reply_to("request_headers"), self._unwanted, {})
        if self.protocol and self._modes.request is BodyMode.NONE:
            ask_for_body(reply, self._modes)
        return [reply]

    async def _request_body(self, piece: bytes, last: bool) -> list[Message]:
        mode = self._modes.request
        if self.protocol is None or self._exchange:
            return body_replies("request", mode, piece if mode.duplex else None, last)
        self._body += piece
        if len(self._body) > (limit := self._gateway.config.limits.max_body_bytes):
            raise TooLarge(f"the body is over {limit} bytes (limits.max_body_bytes)")
        if mode.in_pieces and not last:
            return body_replies("request", mode, b"", last)
        return await self._route(self.protocol, last)

    async def _route(self, protocol: Protocol, last: bool) -> list[Message]:
        body, self._body = bytes(self._body), bytearray()
        call = read_call(protocol, body, self._headers, self._caller, self.id)
        name, headers = await self._decide(call)
        if name != call.model or call.node_tag:
            body = call.payload(name)
        headers[_GATEWAY_MODEL] = headers.get(_MODEL, "")

        replies = body_replies("request", self._modes.request, body, last)
        if self._modes.request.duplex:
            replies.insert(0, reply_to("request_headers"))
        elif "content-length" in self._headers or not self._headers:
            headers["content-length"] = str(len(body))
        change_headers(replies[0], self._unwanted, headers)
        return replies

    async def _decide(self, call: ProxyRequest) -> tuple[str, dict[str, str]]:
        """The model's name for the body, and the headers that Envoy routes by."""
        try:
            plan = await make_plan(self._gateway.snapshot, self._gateway.fleet, call)
        except NotFound:
            if call.node_tag or call.caller.models is not None:
                raise
            # Envoy may well serve models that Assay has not been told of.
            return call.model, {_MODEL: quote(call.model[:200], safe="/:@", errors="replace")}
        self._exchange = exchange = self._place(call, plan)
        self._held = exchange.node
        headers = routing_headers(plan, exchange.model, exchange.node_name)
        if exchange.node is None:
            return exchange.model, headers
        if addresses := await self._addresses.of(exchange.node):
            headers[DESTINATION] = addresses[0]
        return exchange.node.config.model or exchange.model, headers

    def _place(self, call: ProxyRequest, plan: Plan) -> Attempt:
        """The best model with room. One with no node here is for Envoy to find, so it has room."""
        fleet = self._gateway.fleet
        listed = {node.model for node in fleet}
        ahead = len(list(takewhile(listed.__contains__, plan.models)))
        groups = plan.groups(fleet, call)[:ahead]
        if node := next(leases(groups, call.affinity), None):
            return Attempt(call, plan, node.model, node)
        if ahead < len(plan.models):
            return Attempt(call, plan, plan.models[ahead], None)
        raise give_up(call, plan, [node for group in groups for node in group], [])

    async def _response_headers(self, message: Message) -> Message:
        reply, exchange = reply_to("response_headers"), self._exchange
        headers = headers_of(message.response_headers)
        if exchange is None or ":status" not in headers:
            return change_headers(reply, _OURS, {})
        await self._credit(exchange, upstream_address(message), headers[":status"] == "200")
        self._watch = Watch(exchange, headers, self._modes.response)
        if message.response_headers.end_of_stream:
            self._watch.read(b"", last=True)
        unwanted = (*_OURS, "content-length") if self._watch.rewrites else _OURS
        ours = routing_headers(exchange.plan, exchange.model, exchange.node_name)
        return change_headers(reply, unwanted, ours | {"x-request-id": exchange.call.id})

    async def _credit(self, exchange: Attempt, address: str, answered: bool) -> None:
        """Envoy may have retried, or ignored the pick, so the node is the one that Envoy names."""
        nodes = [node for node in self._gateway.fleet if node.model == exchange.model]
        if address:
            node = await self._addresses.find(address, nodes)
        else:
            # An error with no address may be Envoy's own, which is no node's fault.
            node = nodes[0] if answered and len(nodes) == 1 else None
        if node and self._held and node is not self._held:
            self._held.health.release()
            node.health.acquire(None, exchange.started)
            self._held = node
        exchange.node = node

    def _response_body(self, part: Message) -> list[Message]:
        mode, piece, last = self._modes.response, part.body, part.end_of_stream
        passed = (
            self._watch.read(piece, last or mode is BodyMode.BUFFERED) if self._watch else piece
        )
        unchanged = passed is piece and not mode.duplex
        return body_replies("response", mode, None if unchanged else passed, last)


def _protocol(headers: dict[str, str]) -> Protocol | None:
    """Any prefix will do. An Envoy that sends no headers is taken to carry chat completions."""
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
