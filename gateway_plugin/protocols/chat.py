"""OpenAI's chat completions."""

from gateway_plugin.protocols.protocol import Answer, Body, Prompt, Protocol, read_prompt
from gateway_plugin.routing.decision import Feature


class Chat(Protocol):
    name = "chat"
    path = "/chat/completions"

    def read_request(self, body: Body) -> Prompt:
        tools = body.get("tools") or body.get("functions")
        features = {Feature.TOOLS} if tools else set()
        match body:
            case {"response_format": {"type": "json_schema"}}:
                features.add(Feature.JSON_SCHEMA)
        limit = body.get("max_completion_tokens") or body.get("max_tokens")
        return read_prompt(body.get("messages"), "messages", [tools], limit, features)

    def read_reply(self, body: object, answer: Answer) -> None:
        self.read_event(body, answer)
        match body:
            case {"choices": [{"message": dict()}, *_]}:
                answer.finished = True

    def read_event(self, event: object, answer: Answer) -> None:
        if not isinstance(event, dict):
            return
        answer.errored |= bool(event.get("error"))
        answer.note_usage(event.get("usage"), "prompt_tokens", "completion_tokens")
        choices = event.get("choices")
        for choice in choices if isinstance(choices, list) else ():
            if not isinstance(choice, dict):
                continue
            # Some servers close a whole stream without [DONE].
            answer.finished |= bool(choice.get("finish_reason"))
            message = choice.get("delta") or choice.get("message")
            if isinstance(message, dict):
                _read_message(message, not choice.get("index"), answer)


def _read_message(message: Body, first_choice: bool, answer: Answer) -> None:
    if isinstance(text := message.get("content") or message.get("refusal"), str):
        if first_choice:
            answer.pieces.append(text)
        else:
            answer.other_chars += len(text)
    if isinstance(thought := message.get("reasoning_content") or message.get("reasoning"), str):
        answer.other_chars += len(thought)
    calls = message.get("tool_calls") or [{"function": message.get("function_call")}]
    for call in calls if isinstance(calls, list) else ():
        match call:
            case {"function": dict(function)}:
                answer.called_tools = True
                answer.other_chars += len(str(function.get("arguments") or ""))
