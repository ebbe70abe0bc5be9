"""OpenAI's Responses, whose ids carry the node that holds their state."""

import re

from gateway_plugin.protocols.protocol import Answer, Body, Prompt, Protocol, read_prompt
from gateway_plugin.protocols.sse import encode_event
from gateway_plugin.routing.decision import Feature

_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
_MARK = "__assay_"
_ID_FIELD = re.compile(rb'("(?:id|response_id|previous_response_id)"\s*:\s*")([^"\\]+)"')


class Responses(Protocol):
    name = "responses"
    path = "/responses"

    def read_request(self, body: Body) -> Prompt:
        features = {Feature.TOOLS} if body.get("tools") else set()
        match body:
            case {"text": {"format": {"type": "json_schema"}}}:
                features.add(Feature.JSON_SCHEMA)
        items = body.get("input") or []
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        context = [body.get("instructions"), body.get("tools")]
        return read_prompt(items, "input", context, body.get("max_output_tokens"), features)

    def read_reply(self, body: object, answer: Answer) -> None:
        match body:
            case {"output": list(items)}:
                answer.finished = True
                _read_summary(body, answer)
                for item in items:
                    _read_item(item, answer)

    def read_event(self, event: object, answer: Answer) -> None:
        match event:
            case {"type": kind, "delta": str(text)} if kind in _TEXT_EVENTS:
                answer.pieces.append(text)
            case {"type": str(kind), "delta": str(text)}:
                answer.called_tools |= "call" in kind
                answer.other_chars += len(text)
            case {"type": "error" | "response.failed"}:
                answer.errored = True
            case {"type": kind, "response": summary}:
                answer.finished |= kind in ("response.completed", "response.incomplete")
                _read_summary(summary, answer)

    def error_event(self, message: str) -> bytes:
        # The SDK raises on `error`; the protocol's own event has the same fields at the top.
        body = self.error_body(502, "stream_broken", message)
        return encode_event(body | body["error"] | {"type": "error"}, "error")


def _read_summary(summary: object, answer: Answer) -> None:
    if isinstance(summary, dict):
        answer.note_usage(summary.get("usage"), "input_tokens", "output_tokens")
        if isinstance(summary.get("id"), str):
            answer.id = summary["id"]


def _read_item(item: object, answer: Answer) -> None:
    match item:
        case {"type": "message", "content": list(parts)}:
            for part in parts:
                match part:
                    case {"text": str(text)} | {"refusal": str(text)}:
                        answer.pieces.append(text)
        case {"arguments": str(arguments)}:
            answer.called_tools = True
            answer.other_chars += len(arguments)


def tag_ids(data: bytes, ids: set[str], tag: str) -> bytes:
    """Append the node's tag to each of `ids`, so that any replica can send a follow-up there."""

    def tagged(found: re.Match[bytes]) -> bytes:
        if found[2].decode(errors="replace") not in ids:
            return found[0]
        return found[1] + found[2] + f'{_MARK}{tag}"'.encode()

    return _ID_FIELD.sub(tagged, data)


def split_id(response_id: object) -> tuple[str, str] | None:
    """The node's own id and the node's tag, if this id was tagged here."""
    if not isinstance(response_id, str) or _MARK not in response_id:
        return None
    original, _, tag = response_id.rpartition(_MARK)
    return original, tag
