"""The base class of a wire protocol, and what it reads from a request and from a reply."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from assay._messages import read_conversation
from gateway_plugin.errors import InvalidInput, TooLarge
from gateway_plugin.protocols.sse import encode_event, payloads
from gateway_plugin.routing.decision import CHARS_PER_TOKEN, Feature

Body = dict[str, Any]

_MOST_TOKENS = 10**8
_TOO_DEEP = "the request is nested more than 250 levels deep"
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
}


class Prompt(NamedTuple):
    """What routing needs to know of a request. `turns` are the user's own words, oldest first."""

    turns: tuple[str, ...]
    input_tokens: int
    max_output_tokens: int | None
    features: frozenset[Feature]
    attachments: int


def read_prompt(
    messages: object, field: str, context: Iterable[object], limit: object, features: set[Feature]
) -> Prompt:
    """Check and read the `messages` that a request holds under `field`."""
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        raise InvalidInput(f"`{field}` must be a list of objects")
    try:
        turns, tokens, media, attachments = read_conversation(messages, context)
    except orjson.JSONEncodeError as error:
        raise TooLarge(_TOO_DEEP) from error
    most = limit if type(limit) is int and 0 < limit < 2**31 else None
    return Prompt(turns, tokens, most, frozenset(features.union(map(Feature, media))), attachments)


def encode(body: Body) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError as error:
        raise TooLarge(_TOO_DEEP) from error


@dataclass(slots=True)
class Answer:
    """What a node said, gathered as it passes. The `reported` counts are the node's own claim."""

    id: str = ""
    pieces: list[str] = field(default_factory=list)
    other_chars: int = 0
    called_tools: bool = False
    finished: bool = False
    errored: bool = False
    reported_input_tokens: int | None = None
    reported_output_tokens: int | None = None

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def output_tokens(self) -> int:
        """The gateway's own count, of the text, the reasoning and the tool calls that it saw."""
        return round((sum(map(len, self.pieces)) + self.other_chars) / CHARS_PER_TOKEN)

    def note_usage(self, usage: object, input_key: str, output_key: str) -> None:
        if isinstance(usage, dict):
            if _is_count(count := usage.get(input_key)):
                self.reported_input_tokens = count
            if _is_count(count := usage.get(output_key)):
                self.reported_output_tokens = count


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= _MOST_TOKENS


def error_type(status: int) -> str:
    return _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")


class Protocol(ABC):
    """Reads the requests and replies of one API. Bodies pass through; none is translated.

    Nodes are untrusted, so the readers of replies take any JSON at all and never raise.
    """

    name: str
    path: str
    passed_headers: tuple[str, ...] = ("openai-beta",)

    @abstractmethod
    def read_request(self, body: Body) -> Prompt: ...

    @abstractmethod
    def read_reply(self, body: object, answer: Answer) -> None:
        """Read a whole reply. It sets `finished` only if the body is an answer of this protocol."""

    @abstractmethod
    def read_event(self, event: object, answer: Answer) -> None: ...

    def read_events(self, events: bytes, answer: Answer) -> int:
        """Read whole server-sent events, and return how many carried data."""
        found = payloads(events)
        for data in found:
            if data == b"[DONE]":
                answer.finished = True
                continue
            try:
                self.read_event(orjson.loads(data), answer)
            except orjson.JSONDecodeError:
                continue
        return len(found)

    def credentials(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def error_body(self, status: int, code: str, message: str) -> Body:
        return {
            "error": {"message": message, "type": error_type(status), "param": None, "code": code}
        }

    def error_event(self, message: str) -> bytes:
        return encode_event(self.error_body(502, "stream_broken", message))
