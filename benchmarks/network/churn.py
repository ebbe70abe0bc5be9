"""Waves of 200 nodes, each with a new name, join and leave while clients keep asking.

python -m benchmarks.network.churn
"""

import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.support.gateway import CHEAP, Gateway, model
from tests.support.load import under_load
from tests.support.network import call
from tests.support.node import Node
from tests.support.quiz import QUESTIONS, honest


def configuration(server):
    network = {"allowed_urls": [f"http://127.0.0.1:{server.port}"], "lease_seconds": 600}
    models = {CHEAP: model(("resident", server))}
    return {"models": models, "network": network, "server": {"drain_seconds": 0}}


def wave(gateway, server, names):
    """The status of each request that was made meanwhile, and the node that answered it."""
    questions = itertools.cycle(QUESTIONS)

    def ask():
        reply = gateway.chat(next(questions), CHEAP)
        return reply.status, reply.headers["x-assay-node"]

    def join(name):
        call(gateway, "Register", node=name, url=server.url, models=[{"model": CHEAP}])
        call(gateway, "Heartbeat", node=name)

    with under_load(ask, threads=2) as replies, ThreadPoolExecutor(4) as pool:
        list(pool.map(join, names))
        list(pool.map(lambda name: call(gateway, "Drain", node=name), names))
    return replies


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Node(honest) as server,
        Gateway(Path(folder), configuration(server)) as gateway,
    ):
        for number in range(1, 4):
            replies = wave(gateway, server, [f"node-{number}-{one}" for one in range(200)])
            failed = sum(status != 200 for status, _ in replies)
            memory = psutil.Process(gateway.process.pid).memory_info().rss / 2**20
            print(
                f"wave {number}: {failed} of {len(replies)} requests failed, "
                f"{len({node for _, node in replies})} nodes answered, "
                f"{len(gateway.samples())} series, {memory:.0f} MiB",
                flush=True,
            )


if __name__ == "__main__":
    main()
