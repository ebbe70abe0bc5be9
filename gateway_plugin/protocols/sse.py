"""Server-sent events, which the network may cut anywhere."""

import re

import orjson

_BOUNDARY = re.compile(rb"\n\r?\n")


class EventBuffer:
    """Holds back an event until it is whole."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, piece: bytes) -> bytes:
        """The events that `piece` completes, byte for byte."""
        unsearched = max(len(self._pending) - 2, 0)
        self._pending += piece
        end = 0
        for boundary in _BOUNDARY.finditer(self._pending, unsearched):
            end = boundary.end()
        whole = bytes(self._pending[:end])
        del self._pending[:end]
        return whole

    def finish(self) -> bytes:
        """A last event that lacks only its blank line. One that was cut short is dropped."""
        rest = bytes(self._pending).rstrip() + b"\n\n"
        self._pending.clear()
        try:
            for data in payloads(rest):
                if data != b"[DONE]":
                    orjson.loads(data)
        except orjson.JSONDecodeError:
            return b""
        return rest if rest.strip() else b""


def payloads(events: bytes) -> list[bytes]:
    """The data of each whole event."""
    found = []
    for event in _BOUNDARY.split(events):
        lines = [line[5:].strip() for line in event.split(b"\n") if line.startswith(b"data:")]
        if lines:
            found.append(b"\n".join(lines))
    return found


def encode_event(payload: object, name: str = "") -> bytes:
    head = f"event: {name}\n".encode() if name else b""
    return head + b"data: " + orjson.dumps(payload) + b"\n\n"
