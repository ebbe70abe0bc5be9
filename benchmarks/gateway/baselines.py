"""The servers beside the gateway: `python -m benchmarks.gateway.baselines KIND PORT`.

node   an LLM server that answers at once, so that all that is left to measure is the proxy
proxy  the least that a reverse proxy on the gateway's HTTP stack can do
grpc   a `grpc.aio` method that does nothing

`deciding-proxy` and `deciding-grpc` also read the prompt and make one routing decision, which they
discard. No gateway on the same stack and router can do less.
"""

import asyncio
import json
import sys

import aiohttp
import grpc
import orjson
import uvloop
from aiohttp import web

from assay.v1.router_pb2 import RouteRequest
from benchmarks.starter import load_starter
from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.routing.decision import RouteQuery
from gateway_plugin.routing.router import Router

ANSWER = "Tom has 7 apples: he began with 3 apples and bought 4 more, and 3 + 4 = 7."
NO_OP_PATH = "/baseline.Baseline/NoOp"


async def listen(port, handler):
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", handler)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=2048).start()
    await asyncio.Event().wait()


async def node(port):
    message = {"role": "assistant", "content": ANSWER}
    reply = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "model",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 70, "completion_tokens": 25, "total_tokens": 95},
    }
    body = json.dumps(reply).encode()

    async def answer(request):
        await request.read()
        return web.Response(body=body, content_type="application/json")

    await listen(port, answer)


async def proxy(port, node_url, look=len):
    async def forward(request):
        look(body := await request.read())
        async with session.post(f"{node_url}/chat/completions", data=body) as reply:
            return web.Response(body=await reply.read(), content_type="application/json")

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await listen(port, forward)


async def no_op(port, look=len):
    async def nothing(request, context):
        look(request)
        return b""

    _, service, method = NO_OP_PATH.split("/")
    handlers = {method: grpc.unary_unary_rpc_method_handler(nothing)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(service, handlers)])
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


def deciding(prompt_of):
    router = load_starter(ROUTER, Router.load)
    return lambda body: router.route(RouteQuery((prompt_of(body),)))


async def deciding_proxy(port, node_url):
    await proxy(port, node_url, deciding(lambda body: orjson.loads(body)["messages"][0]["content"]))


async def deciding_grpc(port):
    await no_op(port, deciding(lambda body: RouteRequest.FromString(body).prompt))


if __name__ == "__main__":
    kind, port, *rest = sys.argv[1:]
    servers = {"node": node, "proxy": proxy, "grpc": no_op}
    servers |= {"deciding-proxy": deciding_proxy, "deciding-grpc": deciding_grpc}
    uvloop.run(servers[kind](int(port), *rest))
