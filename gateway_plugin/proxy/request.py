"""Reads a client's request for an answer, from its body and headers."""

import hashlib
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from gateway_plugin.errors import InvalidInput
from gateway_plugin.protocols import RESPONSES
from gateway_plugin.protocols.protocol import Body, Prompt, Protocol, encode
from gateway_plugin.protocols.responses import split_id
from gateway_plugin.runtime.access import Caller

_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_TRACE_HEADERS = ("traceparent", "tracestate")
_AFFINITY_CHARS = 8192


class ProxyRequest(NamedTuple):
    """A parsed request. `id` may be the client's choice, so it need not be unique.

    `headers` go on to the node. `affinity` keeps a conversation on one node.
    `node_tag` names the node that holds the response which this request continues.
    """

    id: str
    protocol: Protocol
    caller: Caller
    body: Body
    model: str
    prompt: Prompt
    headers: Mapping[str, str]
    affinity: bytes
    node_tag: str | None = None

    @property
    def stream(self) -> bool:
        return self.body.get("stream") is True

    def payload(self, model: str) -> bytes:
        """The body for a node: only the model's name differs."""
        return encode(self.body | {"model": model})


def request_id(headers: Mapping[str, str]) -> str:
    given = headers.get("x-request-id", "")
    return given if _REQUEST_ID.fullmatch(given) else os.urandom(16).hex()


def affinity_of(caller: Caller, first_turn: str) -> bytes:
    """A hash that is the same for every request of a conversation, and differs between keys."""
    ends = first_turn[:_AFFINITY_CHARS] + first_turn[-_AFFINITY_CHARS:]
    return hashlib.blake2b(caller.digest + ends.encode(errors="replace"), digest_size=16).digest()


def parse_object(data: bytes) -> Body:
    try:
        body = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"the body is not valid JSON: {error}") from error
    if not isinstance(body, dict):
        raise InvalidInput("the body must be a JSON object")
    return body


def read_request(
    protocol: Protocol, data: bytes, headers: Mapping[str, str], caller: Caller, identifier: str
) -> ProxyRequest:
    """`headers` are looked up by their lower-case names."""
    body = parse_object(data)
    model = body.get("model")
    if not isinstance(model, str):
        raise InvalidInput("`model` is required: `auto`, or a name from /v1/models")
    prompt = protocol.read_request(body)
    node_tag = None
    if protocol is RESPONSES and (split := split_id(body.get("previous_response_id"))):
        body["previous_response_id"], node_tag = split
    passed = {
        name: value
        for name in (*protocol.passed_headers, *_TRACE_HEADERS)
        if (value := headers.get(name)) and value.isascii() and value.isprintable()
    }
    affinity = affinity_of(caller, prompt.turns[0])
    return ProxyRequest(
        identifier, protocol, caller, body, model, prompt, passed, affinity, node_tag
    )
