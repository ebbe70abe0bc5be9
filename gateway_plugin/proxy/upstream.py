"""One request to one node, which is trusted with nothing."""

import functools
import time
from collections.abc import Awaitable, Callable
from email.utils import parsedate_to_datetime

import aiohttp
import orjson

from gateway_plugin.nodes.node import Node
from gateway_plugin.protocols import RESPONSES
from gateway_plugin.protocols.responses import tag_ids
from gateway_plugin.protocols.sse import EventBuffer
from gateway_plugin.proxy.attempt import Attempt, Outcome

Send = Callable[[Attempt, bytes], Awaitable[None]]

# Under uvicorn's five seconds, so that a request never meets a connection that is being closed.
_KEEP_ALIVE_SECONDS = 4.0


class ClientLeft(Exception):
    """Raised by a `Send` whose client has gone, or has stopped reading."""


class _ReplyTooLarge(Exception):
    pass


class _Reply:
    """A node's body, of which no more than `allowance` bytes are taken."""

    def __init__(self, content: aiohttp.StreamReader, allowance: int) -> None:
        self._content, self._allowance = content, allowance

    async def piece(self) -> bytes:
        piece = await self._content.readany()
        self._allowance -= len(piece)
        if self._allowance < 0:
            raise _ReplyTooLarge
        return piece

    async def whole(self) -> bytes:
        pieces = []
        while piece := await self.piece():
            pieces.append(piece)
        return b"".join(pieces)


class Upstream:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def ask(self, exchange: Attempt, node: Node, send: Send) -> None:
        """Fill in `exchange`. A stream goes to `send` in whole events, and any other reply to
        `exchange.body`. What the node does wrong becomes an outcome, and is never raised."""
        call, limits = exchange.call, exchange.plan.config.upstream
        headers = {
            **call.headers,
            **(call.protocol.credentials(node.api_key) if node.api_key else {}),
            "content-type": "application/json",
            "accept-encoding": "identity",
            "x-request-id": call.id,
        }
        silence = limits.silence_seconds if call.stream else None
        try:
            async with self._session.post(
                node.config.url + call.protocol.path,
                data=call.payload(node.config.model or node.model),
                headers=headers,
                timeout=_timeout(limits.total_seconds, limits.connect_seconds, silence),
                allow_redirects=False,
            ) as response:
                await _receive(exchange, response, send)
        except TimeoutError:
            exchange.end(Outcome.TIMED_OUT, "timed out")
        except aiohttp.ClientConnectorError:
            exchange.end(Outcome.FAILED, "could not be reached")
        except aiohttp.ClientError:
            exchange.end(Outcome.FAILED, "broke the connection")
        except _ReplyTooLarge:
            exchange.end(Outcome.FAILED, f"sent over {limits.max_reply_bytes} bytes")


@functools.lru_cache(8)
def _timeout(total: float, connect: float, silence: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=total, sock_connect=connect, sock_read=silence)


def outcome_of(status: int) -> Outcome:
    """What a status other than 200 says of the node."""
    if status == 429:
        return Outcome.RATE_LIMITED
    if status in (403, 404, 405, 501):
        return Outcome.UNSUPPORTED
    if status in (400, 409, 413, 415, 422):
        return Outcome.REJECTED
    return Outcome.FAILED


async def _receive(exchange: Attempt, response: aiohttp.ClientResponse, send: Send) -> None:
    exchange.status = response.status
    reply = _Reply(response.content, exchange.plan.config.upstream.max_reply_bytes)
    if response.status != 200:
        outcome = outcome_of(response.status)
        if outcome is Outcome.REJECTED:
            exchange.body = await reply.whole()
        exchange.retry_after = retry_seconds(response.headers.get("retry-after"))
        exchange.end(outcome, f"answered {response.status}")
        return

    answer = exchange.answer
    if response.content_type == "text/event-stream":
        await _relay(exchange, reply, send)
    else:
        body = await reply.whole()
        try:
            exchange.call.protocol.read_reply(orjson.loads(body), answer)
        except orjson.JSONDecodeError:
            answer.errored = True
        exchange.body = tagged(exchange, body)
    if answer.finished and not answer.errored:
        exchange.end(Outcome.OK)
    else:
        exchange.end(Outcome.FAILED, "did not finish its answer")


async def _relay(exchange: Attempt, reply: _Reply, send: Send) -> None:
    buffer = EventBuffer()
    while piece := await reply.piece():
        await _pass_on(exchange, buffer.feed(piece), send)
        if exchange.answer.errored:
            return
    await _pass_on(exchange, buffer.finish(), send)


async def _pass_on(exchange: Attempt, events: bytes, send: Send) -> None:
    carried_data = exchange.call.protocol.read_events(events, exchange.answer)
    if exchange.first_event is None:
        # Until something goes out another node can take over, so keep-alives and errors do not.
        if not carried_data or exchange.answer.errored:
            return
        exchange.first_event = time.monotonic()
    if events:
        await send(exchange, tagged(exchange, events))


def tagged(exchange: Attempt, data: bytes) -> bytes:
    call = exchange.call
    if call.protocol is not RESPONSES or exchange.node is None:
        return data
    ids = {exchange.answer.id, str(call.body.get("previous_response_id"))}
    return tag_ids(data, ids, exchange.node.tag)


def retry_seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    try:
        if retry_after[:1].isdigit():
            return min(float(retry_after), 86400.0)
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0.0)
    except (ValueError, OverflowError):
        return None
