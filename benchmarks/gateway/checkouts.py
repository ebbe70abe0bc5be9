"""This checkout's proxy beside others: `python -m benchmarks.gateway.checkouts DATA FOLDER...`.

Use it to see whether a change costs speed, or whether an optimisation is worth its code. Two
processes of the same code can differ by several percent, so each checkout runs in three.
"""

import random
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.gateway.bench import baseline, chats, gateway, pool, prompts
from benchmarks.gateway.load import http_load
from tests.support.components import ROOT

ROUNDS = 40
PROCESSES = 3


def one_round(gateways, bodies):
    """Each checkout's rate over 32 connections, added up over its processes in a random order."""
    rates = dict.fromkeys((folder for folder, _ in gateways), 0.0)
    for folder, served in random.sample(gateways, len(gateways)):
        load = http_load(served.url + "/v1/chat/completions", bodies, 32, 1)
        assert not load.refused
        rates[folder] += load.rate
    return rates


def main(data, folders):
    bodies = chats(prompts(data))
    with ExitStack() as stack:
        port = stack.enter_context(baseline("node"))
        config = {"models": pool(f"http://127.0.0.1:{port}/v1"), "engines": {"judging": "none"}}
        gateways = [
            (folder, stack.enter_context(gateway(config, PYTHONPATH=folder, PYTHONSAFEPATH=1)))
            for folder in (ROOT, *folders) * PROCESSES
        ]
        rounds = [one_round(gateways, bodies) for _ in range(ROUNDS)]
    for folder in folders:
        ratios = [rates[folder] / rates[ROOT] for rates in rounds]
        mean, error = statistics.mean(ratios), statistics.stdev(ratios) / ROUNDS**0.5
        print(f"{folder}: {mean:.3f} of this checkout's rate (standard error {error:.3f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(folder).resolve() for folder in sys.argv[2:]])
