"""Anthropic's Messages."""

from gateway_plugin.protocols.protocol import (
    Answer,
    Body,
    Prompt,
    Protocol,
    error_type,
    read_prompt,
)
from gateway_plugin.protocols.sse import encode_event
from gateway_plugin.routing.decision import Feature


class Messages(Protocol):
    name = "messages"
    path = "/messages"
    passed_headers = ("anthropic-version", "anthropic-beta")

    def read_request(self, body: Body) -> Prompt:
        features = {Feature.TOOLS} if body.get("tools") else set()
        match body:
            case {"output_config": {"format": dict()}} | {"output_format": dict()}:
                features.add(Feature.JSON_SCHEMA)
        context = [body.get("system"), body.get("tools")]
        limit = body.get("max_tokens")
        return read_prompt(body.get("messages"), "messages", context, limit, features)

    def read_reply(self, body: object, answer: Answer) -> None:
        if isinstance(body, dict) and isinstance(blocks := body.get("content"), list):
            answer.finished = True
            answer.note_usage(body.get("usage"), "input_tokens", "output_tokens")
            for block in blocks:
                _read_block(block, answer)

    def read_event(self, event: object, answer: Answer) -> None:
        match event:
            case {"type": "content_block_delta", "delta": block} | {"content_block": block}:
                _read_block(block, answer)
            case {"message": {"usage": usage}} | {"type": "message_delta", "usage": usage}:
                answer.note_usage(usage, "input_tokens", "output_tokens")
            case {"type": "message_stop"}:
                answer.finished = True
            case {"type": "error"}:
                answer.errored = True

    def credentials(self, key: str) -> dict[str, str]:
        # Anthropic reads the first, and self-hosted servers the second.
        return {"x-api-key": key, **super().credentials(key)}

    def error_body(self, status: int, code: str, message: str) -> Body:
        return {"type": "error", "error": {"type": error_type(status), "message": message}}

    def error_event(self, message: str) -> bytes:
        return encode_event(self.error_body(502, "stream_broken", message), "error")


def _read_block(block: object, answer: Answer) -> None:
    match block:
        case {"text": str(text)}:
            answer.pieces.append(text)
        case {"thinking": str(text)} | {"partial_json": str(text)}:
            answer.other_chars += len(text)
        case {"type": "tool_use", "input": arguments}:
            answer.called_tools = True
            answer.other_chars += len(str(arguments))
