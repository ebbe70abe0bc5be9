"""Reads a node's reply as it arrives, whether the gateway or Envoy carries it."""

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

import orjson

from gateway_plugin.errors import Unavailable
from gateway_plugin.protocols import RESPONSES
from gateway_plugin.protocols.responses import tag_ids
from gateway_plugin.protocols.sse import EventBuffer
from gateway_plugin.proxy.attempt import Attempt, Outcome

# Any other status but 200 is a failure of the node.
_OUTCOMES = {
    429: Outcome.RATE_LIMITED,
    **dict.fromkeys((403, 404, 405, 501), Outcome.UNSUPPORTED),
    **dict.fromkeys((400, 409, 413, 415, 422), Outcome.REJECTED),
}


class ReplyReader:
    """Fills in the attempt's answer and outcome. `headers` are looked up by lower-case names.

    With `changes_ids`, what `feed` returns differs from what came: the id of a Responses reply
    gets its node's tag, so that a follow-up can find that node.
    """

    def __init__(self, attempt: Attempt, status: int, headers: Mapping[str, str]) -> None:
        self._attempt = attempt
        self._events = EventBuffer()
        self._pieces: list[bytes] = []
        self._size = 0
        attempt.status = status
        if status != 200:
            attempt.retry_after = _retry_seconds(headers.get("retry-after", ""))
            attempt.end(_OUTCOMES.get(status, Outcome.FAILED), f"answered {status}")
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        self.streamed = status == 200 and media_type == "text/event-stream"
        self.changes_ids = status == 200 and attempt.request.protocol is RESPONSES

    def feed(self, piece: bytes, last: bool) -> bytes:
        """Return the events that `piece` completes, or the whole body once it is the `last`.

        Raises `Unavailable` past `upstream.max_reply_bytes`.
        """
        attempt, answer = self._attempt, self._attempt.answer
        self._size += len(piece)
        if self._size > (limit := attempt.plan.config.upstream.max_reply_bytes):
            attempt.end(Outcome.FAILED, f"sent over {limit} bytes")
            raise Unavailable(f"the node {attempt.fault}")
        whole = self._read_events(piece, last) if self.streamed else self._read_body(piece, last)
        if attempt.status != 200:
            return whole
        # A client may leave at the last event, before the body ends, and the answer still counts.
        if answer.finished and not answer.errored:
            attempt.end(Outcome.OK)
        elif last or answer.errored:
            attempt.end(Outcome.FAILED, "did not finish its answer")
        if not (self.changes_ids and attempt.node):
            return whole
        ids = {answer.id, str(attempt.request.body.get("previous_response_id"))}
        return tag_ids(whole, ids, attempt.node.tag)

    def _read_events(self, piece: bytes, last: bool) -> bytes:
        attempt = self._attempt
        events = self._events.feed(piece) + (self._events.finish() if last else b"")
        carried_data = attempt.request.protocol.read_events(events, attempt.answer)
        # After keep-alives or an error alone, another node can still take over.
        if carried_data and attempt.first_event is None and not attempt.answer.errored:
            attempt.first_event = time.monotonic()
        return events

    def _read_body(self, piece: bytes, last: bool) -> bytes:
        self._pieces.append(piece)
        if not last:
            return b""
        attempt, body = self._attempt, b"".join(self._pieces)
        if attempt.status == 200:
            try:
                attempt.request.protocol.read_reply(orjson.loads(body), attempt.answer)
            except orjson.JSONDecodeError:
                attempt.answer.errored = True
        return body


def _retry_seconds(retry_after: str) -> float | None:
    try:
        if retry_after[:1].isdigit():
            return min(float(retry_after), 86400.0)
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0.0)
    except (ValueError, OverflowError):
        return None
