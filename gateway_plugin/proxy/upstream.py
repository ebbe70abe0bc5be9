"""The HTTP client that sends one request to one node."""

from collections.abc import Awaitable, Callable

import aiohttp

from gateway_plugin.errors import Unavailable
from gateway_plugin.nodes.node import Node
from gateway_plugin.proxy.attempt import Attempt, Outcome
from gateway_plugin.proxy.reply import ReplyReader

Send = Callable[[Attempt, bytes], Awaitable[None]]

# Under uvicorn's five seconds, so that a request never meets a connection that is being closed.
_KEEP_ALIVE_SECONDS = 4.0


class Upstream:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def ask(self, attempt: Attempt, node: Node, send: Send) -> None:
        """Fill in `attempt`. A stream goes to `send` in whole events, and any other reply to
        `attempt.body`. What the node does wrong becomes an outcome, and is never raised."""
        request, limits = attempt.request, attempt.plan.config.upstream
        headers = {
            **request.headers,
            **(request.protocol.credentials(node.api_key) if node.api_key else {}),
            "content-type": "application/json",
            "accept-encoding": "identity",
            "x-request-id": request.id,
        }
        timeout = aiohttp.ClientTimeout(
            total=limits.total_seconds,
            sock_connect=limits.connect_seconds,
            sock_read=limits.silence_seconds if request.stream else None,
        )
        try:
            async with self._session.post(
                node.config.url + request.protocol.path,
                data=request.payload(attempt.served_model),
                headers=headers,
                timeout=timeout,
                allow_redirects=False,
            ) as response:
                await _receive(attempt, response, send)
        except TimeoutError:
            attempt.end(Outcome.TIMED_OUT, "timed out")
        except aiohttp.ClientConnectorError:
            attempt.end(Outcome.FAILED, "could not be reached")
        except aiohttp.ClientError:
            attempt.end(Outcome.FAILED, "broke the connection")
        except Unavailable:
            pass  # The reply was too large, and the reader has set the outcome.


async def _receive(attempt: Attempt, response: aiohttp.ClientResponse, send: Send) -> None:
    reader = ReplyReader(attempt, response.status, response.headers)
    # Of the errors, only a rejection goes back to the client, so only its body is wanted.
    done = response.status != 200 and attempt.outcome is not Outcome.REJECTED
    while not (done or attempt.answer.errored):
        piece = await response.content.readany()
        done = response.content.at_eof()
        data = reader.feed(piece, last=done)
        if not reader.streamed:
            attempt.body = data
        elif data and attempt.first_event is not None:
            await send(attempt, data)
