"""What Assay adds to a request and to each streamed event, beside the same Envoy without it.

python -m benchmarks.envoy_overhead
"""

import asyncio
import http.client
import json
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import psutil
from aiohttp import web

from tests.support.envoy import (
    DUPLEX,
    KEYS,
    assay_config,
    connection_manager,
    envoy,
    ext_proc,
    plain,
    shipped,
)
from tests.support.gateway import Gateway
from tests.support.node import Node, chunk, event

ROUNDS, REQUESTS, EVENTS = 4, 50, 100
PROMPT = "Tom has 3 apples and buys 4 more. How many apples does he have now?"


async def answer(body, request):
    """Each event of a stream holds the time at which it was sent."""
    if not body["stream"]:
        return "Tom has 7 apples."
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(EVENTS):
        await asyncio.sleep(0.003)
        await response.write(event(chunk("model", str(time.perf_counter()))))
    await response.write(b"data: [DONE]\n\n")
    return response


def post(connection, stream):
    body = {"model": "auto", "messages": [{"role": "user", "content": PROMPT}], "stream": stream}
    headers = {"x-api-key": KEYS["ASSAY_CLIENT_KEY"]}
    connection.request("POST", "/v1/chat/completions", json.dumps(body).encode(), headers)
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return response


def request_seconds(connection):
    for _ in range(REQUESTS):
        started = time.perf_counter()
        post(connection, stream=False).read()
        yield time.perf_counter() - started


def event_seconds(connection):
    for line in post(connection, stream=True):
        if line.startswith(b"data: {"):
            sent = json.loads(line[6:])["choices"][0]["delta"]["content"]
            yield time.perf_counter() - float(sent)


def configurations(gateway, node):
    alone, duplex = plain(gateway, node), shipped(gateway, [node] * 3)
    del connection_manager(alone)["http_filters"][0]
    ext_proc(duplex)["processing_mode"] |= DUPLEX
    return {
        "Without Assay": alone,
        "As shipped": shipped(gateway, [node] * 3),
        "Full duplex": duplex,
    }


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        node = stack.enter_context(Node(answer))
        config = assay_config([node] * 3) | {"judging": {"sample_rate": 0}}
        gateway = stack.enter_context(Gateway(folder, config, **KEYS))
        process = psutil.Process(gateway.process.pid)
        connections = {
            name: http.client.HTTPConnection(
                "127.0.0.1", stack.enter_context(envoy(one, folder)).port
            )
            for name, one in configurations(gateway, node).items()
        }
        seconds, cpu = defaultdict(list), defaultdict(float)
        for _ in range(ROUNDS):
            for name, connection in connections.items():
                for measure in (request_seconds, event_seconds):
                    before = sum(process.cpu_times()[:2])
                    seconds[name, measure] += measure(connection)
                    cpu[name, measure] += sum(process.cpu_times()[:2]) - before

    print("| Envoy | A request | Assay's CPU | An event | Assay's CPU |\n|---|---|---|---|---|")
    for name in connections:
        cells = [
            f"{figure * 1e3:.2f} ms"
            for key in ((name, request_seconds), (name, event_seconds))
            for figure in (median(seconds[key]), cpu[key] / len(seconds[key]))
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
