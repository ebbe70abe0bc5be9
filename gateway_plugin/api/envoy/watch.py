"""Reads an answer as Envoy relays it."""

import time
from collections.abc import Mapping

import orjson

from gateway_plugin.api.envoy.messages import BodyMode
from gateway_plugin.errors import Unavailable
from gateway_plugin.protocols import RESPONSES
from gateway_plugin.protocols.sse import EventBuffer
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.upstream import outcome_of, retry_seconds, tagged


class Watch:
    """Fills in `exchange`. Until `informed`, nothing is known of how the node did.

    Bytes go on as they come, unless `rewrites`: a Responses id must carry its node's tag.
    """

    def __init__(self, exchange: Attempt, headers: Mapping[str, str], mode: BodyMode) -> None:
        self._exchange = exchange
        self._mode = mode
        self._streamed = headers.get("content-type", "").startswith("text/event-stream")
        self._events = EventBuffer()
        self._pieces: list[bytes] = []
        self._allowance = exchange.plan.config.upstream.max_reply_bytes
        exchange.status = int(headers[":status"])
        self.informed = exchange.status != 200
        if exchange.status != 200:
            exchange.retry_after = retry_seconds(headers.get("retry-after"))
            exchange.end(outcome_of(exchange.status), f"answered {exchange.status}")
        self.rewrites = (
            exchange.status == 200
            and exchange.call.protocol is RESPONSES
            and exchange.node is not None
            and (mode.in_pieces or mode is BodyMode.BUFFERED)
        )

    def read(self, piece: bytes, last: bool) -> bytes:
        """What the client gets for this piece."""
        exchange, answer = self._exchange, self._exchange.answer
        if exchange.status != 200:
            return piece
        self.informed = True
        self._allowance -= len(piece)
        if self._allowance < 0:
            limit = exchange.plan.config.upstream.max_reply_bytes
            exchange.end(Outcome.FAILED, f"sent over {limit} bytes")
            raise Unavailable(f"the node {exchange.fault}")

        whole = self._read_events(piece, last) if self._streamed else self._read_reply(piece, last)
        passed = tagged(exchange, whole) if self.rewrites else piece
        # A client may leave at the last event, before the end of the body reaches Envoy.
        if answer.finished and not answer.errored:
            exchange.end(Outcome.OK)
        elif last or answer.errored:
            exchange.end(Outcome.FAILED, "did not finish its answer")
            if self._streamed and self._mode.in_pieces and not answer.errored:
                passed += b"\n\n" + exchange.call.protocol.error_event(f"the node {exchange.fault}")
        return passed

    def _read_events(self, piece: bytes, last: bool) -> bytes:
        exchange = self._exchange
        events = self._events.feed(piece) + (self._events.finish() if last else b"")
        if exchange.call.protocol.read_events(events, exchange.answer):
            exchange.first_event = exchange.first_event or time.monotonic()
        return events

    def _read_reply(self, piece: bytes, last: bool) -> bytes:
        self._pieces.append(piece)
        if not last:
            return b""
        exchange, body = self._exchange, b"".join(self._pieces)
        try:
            exchange.call.protocol.read_reply(orjson.loads(body), exchange.answer)
        except orjson.JSONDecodeError:
            exchange.answer.errored = True
        return body
