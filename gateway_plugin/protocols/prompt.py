"""What routing needs to know of a request, whichever protocol it came in."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from gateway_plugin.errors import InvalidInput, TooLarge
from gateway_plugin.routing.decision import CHARS_PER_TOKEN, Feature

_MEDIA = {
    "image": Feature.IMAGES,
    "image_url": Feature.IMAGES,
    "input_image": Feature.IMAGES,
    "input_audio": Feature.AUDIO,
    "document": None,
    "file": None,
    "input_file": None,
}
_TOKENS_PER_ATTACHMENT = 800


class Prompt(NamedTuple):
    """`turns` are the user's own words, oldest first: tool results are not among them."""

    turns: tuple[str, ...]
    input_tokens: int
    max_output_tokens: int | None
    features: frozenset[Feature]
    attachments: int


def read_prompt(
    messages: object, field: str, context: Iterable[object], limit: object, features: set[Feature]
) -> Prompt:
    """`context` is whatever else the model reads, such as instructions and tool definitions."""
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        raise InvalidInput(f"`{field}` must be a list of objects")
    # Measured first, since that also refuses nesting too deep to walk.
    size = _size(messages) + sum(_size(part) for part in context if part)
    turns = []
    attachments: list[dict[str, Any]] = []
    for message in messages:
        text, has_tool_result = _read_content(message.get("content"), attachments)
        _read_content(message.get("output"), attachments)
        if message.get("role") == "user" and not has_tool_result:
            turns.append(text)
    size -= sum(map(_size, attachments))
    features.update(feature for part in attachments if (feature := _MEDIA[part["type"]]))
    return Prompt(
        tuple(turns) or ("",),
        round(size / CHARS_PER_TOKEN) + _TOKENS_PER_ATTACHMENT * len(attachments),
        limit if type(limit) is int and 0 < limit < 2**31 else None,
        frozenset(features),
        len(attachments),
    )


def encode(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError as error:
        raise TooLarge("the request is nested more than 250 levels deep") from error


def _size(value: object) -> int:
    return len(encode(value))


def _read_content(content: object, attachments: list[dict[str, Any]]) -> tuple[str, bool]:
    if isinstance(content, str):
        return content, False
    texts, has_tool_result = [], False
    for part in content if isinstance(content, list) else ():
        match part:
            case {"type": "tool_result"}:
                has_tool_result = True
                _read_content(part.get("content"), attachments)
            case {"type": str(kind)} if kind in _MEDIA:
                attachments.append(part)
            case {"text": str(text)} | str(text):
                texts.append(text)
    return "\n".join(texts), has_tool_result
