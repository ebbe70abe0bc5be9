"""This checkout's gateway beside others: `python -m benchmarks.gateway.checkouts DATA FOLDER...`.

Use it to see whether a change costs speed, or whether an optimisation is worth its code. Each
figure is the median, over rounds that alternate, of a folder's result over this checkout's.
"""

import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.gateway.bench import baseline, chats, gateway, pool, prompts
from benchmarks.gateway.load import http_load
from tests.support.components import ROOT

ROUNDS = 15


def run(served, path, bodies, connections):
    """Requests a second, the median latency, and the gateway's CPU time for each request."""
    process = psutil.Process(served.process.pid)
    before = sum(process.cpu_times()[:2])
    load = http_load(served.url + path, bodies, connections, 2)
    assert not load.refused
    return load.rate, load.p50_ms, 1000 * (sum(process.cpu_times()[:2]) - before) / load.requests


def main(data, folders):
    texts = prompts(data)
    loads = {
        "proxy, 32 connections": ("/v1/chat/completions", chats(texts), 32),
        "proxy, 1 connection": ("/v1/chat/completions", chats(texts), 1),
        "/v1/route, 1 connection": ("/v1/route", [{"prompt": text} for text in texts], 1),
    }
    with ExitStack() as stack:
        port = stack.enter_context(baseline("node"))
        config = {"models": pool(f"http://127.0.0.1:{port}/v1"), "judging": {"sample_rate": 0}}
        sides = {
            folder: stack.enter_context(gateway(config, PYTHONPATH=folder, PYTHONSAFEPATH=1))
            for folder in (ROOT, *folders)
        }
        print(
            "| Load | Checkout | Rate | Median latency | CPU for a request |\n" + "|---" * 5 + "|"
        )
        for name, load in loads.items():
            rounds = [
                {folder: run(served, *load) for folder, served in sides.items()}
                for _ in range(ROUNDS)
            ]
            for folder in folders:
                ratios = (
                    statistics.median(one[folder][column] / one[ROOT][column] for one in rounds)
                    for column in range(3)
                )
                print(f"| {name} | {folder} |", *(f"{one:.3f} |" for one in ratios), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(folder).resolve() for folder in sys.argv[2:]])
