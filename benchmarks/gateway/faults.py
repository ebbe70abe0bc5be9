"""The gateway under faults and abuse: `python -m benchmarks.gateway.faults DATA`."""

import asyncio
import json
import socket
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import aiohttp
from aiohttp import web

from benchmarks.gateway.bench import baseline, chats, gateway, pool, prompts, resident_megabytes
from benchmarks.gateway.load import http_load
from tests.support.artifacts import republish
from tests.support.node import Node, chunk, event
from tests.support.processes import wait_for

CHAT = "/v1/chat/completions"
MOST_SOAK_ROUNDS = 300


def publishes(texts, url):
    def publish(served, corrupt):
        """It waits for the outcome, because a version that is superseded is never tried."""
        version = republish(served.artifacts, corrupt=corrupt)
        if corrupt:
            wait_for(lambda: served.metric("assay_artifact_refused"))
        else:
            wait_for(lambda: served.metric("assay_artifact_info", version=version))

    runs = []
    with gateway({"models": pool(url)}) as served, ThreadPoolExecutor(1) as thread:
        published = [thread.submit(publish, served, number == 10) for number in range(20)]
        while not published[-1].done():
            runs.append(http_load(served.url + CHAT, chats(texts), 16, 10))
        for one in published:
            one.result()
        refused = served.metric("assay_artifact_load_failures_total")
    failed, sent = sum(run.refused for run in runs), sum(run.requests for run in runs)
    return f"{failed:.0f} of {sent:.0f} requests failed; {refused:.0f} version refused"


def bad_nodes(texts, url):
    with Node() as dead, Node(lambda _: web.Response(status=429)) as limited:
        dead.stop()
        with gateway({"models": pool(dead.url, limited.url, url)}) as served:
            run = http_load(served.url + CHAT, chats(texts), 16, 5)
    return f"{run.refused:.0f} of {run.requests:.0f} requests failed"


def long_prompt(texts, url):
    text = (" ".join(texts) * 2)[:400_000]
    with gateway({}) as served:
        run = http_load(served.url + "/v1/route", [{"prompt": text}], 1, 2)
    return f"{run.p50_ms:.1f} ms at the median over HTTP; {run.refused:.0f} refused"


def endless(closed, piece=b": " + b"x" * 60 + b"\n\n", pause=0.5):
    async def answer(body, request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        try:
            await response.write(event(chunk("model", "Hello")))
            for _ in range(10_000):
                await asyncio.sleep(pause)
                await response.write(piece)
        finally:
            closed.append(time.monotonic())
        return response

    return answer


def open_stream(served, text):
    body = json.dumps(chats([text])[0] | {"stream": True}).encode()
    head = f"POST {CHAT} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n\r\n"
    connection = socket.create_connection(("127.0.0.1", served.http_port), timeout=30)
    connection.sendall(head.encode() + body)
    assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    return connection


def disconnects(texts, url):
    closed, delays = [], []
    with Node(endless(closed)) as node, gateway({"models": pool(node.url)}) as served:
        for count, text in enumerate(texts[:20]):
            open_stream(served, text).close()
            left = time.monotonic()
            wait_for(lambda count=count: len(closed) > count, interval=0.001)
            delays.append(closed[-1] - left)
    return f"closed after {1000 * max(delays):.0f} ms, at worst of 20"


def open_streams(texts, url):
    with Node(endless([])) as node, gateway({"models": pool(node.url)}) as served:
        before = resident_megabytes(served.process.pid)
        with ExitStack() as streams:
            for text in texts[:500]:
                streams.enter_context(open_stream(served, text))
            held = served.metric("assay_in_flight")
            run = http_load(served.url + "/v1/route", [{"prompt": one} for one in texts], 1, 2)
            grown = resident_megabytes(served.process.pid) - before
        wait_for(lambda: served.metric("assay_in_flight") == 0)
    return f"{held:.0f} held in {grown:.0f} MB; routing meanwhile {run.p50_ms:.2f} ms at the median"


def slow_readers(texts, url):
    closed = []
    flood = endless(closed, event(chunk("model", "x" * 16_000)), pause=0)
    with Node(flood) as node:
        config = {"models": pool(node.url), "upstream": {"silence_seconds": 3}}
        with gateway(config) as served, ExitStack() as streams:
            before = resident_megabytes(served.process.pid)
            for text in texts[:20]:
                streams.enter_context(open_stream(served, text))
            grown = resident_megabytes(served.process.pid) - before
            wait_for(lambda: len(closed) == 20)
    return f"all 20 cut off after `silence_seconds`; {grown:.0f} MB held meanwhile"


def overload(texts, url):
    async def offer(base, rate, seconds):
        async def one(session, body, delay):
            await asyncio.sleep(delay)
            started = time.monotonic()
            async with session.post(CHAT, json=body) as reply:
                await reply.read()
                return reply.status, time.monotonic() - started

        bodies = chats(texts[number % len(texts)] for number in range(rate * seconds))
        async with aiohttp.ClientSession(base, connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(one(session, b, n / rate) for n, b in enumerate(bodies)))

    # Fifty places, each held for a quarter of a second, serve 200 requests a second.
    with (
        Node(lambda _: asyncio.sleep(0.25, "Done.")) as node,
        gateway({"models": pool(node.url), "limits": {"max_in_flight": 50}}) as served,
    ):
        during = asyncio.run(offer(served.url, 400, 5))
        after = asyncio.run(offer(served.url, 100, 2))
    statuses = Counter(status for status, _ in during)
    took = statistics.median(seconds for status, seconds in during if status == 200)
    return (
        f"{statuses.pop(200)} served, in {took:.2f} s on a 0.25 s node; {statuses.pop(429)} shed; "
        f"{statuses.total()} failed; then {sum(s == 200 for s, _ in after)} of {len(after)} served"
    )


def soak(texts, url):
    def mixed(round_number):
        junk = [f"junk-{round_number}-{place}" for place in range(100)]
        return [
            *chats(f"{text} {word}" for text, word in zip(texts, junk * 10, strict=False)),
            *(chats(["x"], word)[0] for word in junk),
            *({"model": "auto", "messages": word} for word in junk),
        ]

    marks, sent = [], 0
    with gateway({"models": pool(url)}) as served:
        for round_number in range(MOST_SOAK_ROUNDS):
            sent += http_load(served.url + CHAT, mixed(round_number), 16, 3).requests
            served.request(f"/junk/{round_number}")
            if sent >= (20_000, 120_000)[len(marks)]:
                marks.append((sent, resident_megabytes(served.process.pid), len(served.samples())))
            if len(marks) == 2:
                break
    return "; ".join("after {:.0f}: {:.0f} MB, {} series".format(*mark) for mark in marks)


TRIALS = {
    "20 publishes under load, one corrupt": publishes,
    "One node of three dead, and one answering 429": bad_nodes,
    "A 400 kB prompt": long_prompt,
    "The node's connection, after a client leaves": disconnects,
    "500 open streams": open_streams,
    "Readers that stop, on a node that floods": slow_readers,
    "Twice the load that the limit allows": overload,
    "100,000 requests, a sixth of them junk": soak,
}


def measure(data: Path, only=()):
    texts = prompts(data)
    with baseline("node") as port:
        for name, trial in TRIALS.items():
            if not only or trial.__name__ in only:
                yield name, trial(texts, f"http://127.0.0.1:{port}/v1")


if __name__ == "__main__":
    for row in measure(Path(sys.argv[1]), sys.argv[2:]):
        print(*row, sep=": ", flush=True)
