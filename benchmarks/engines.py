"""Throughput and latency of the embedded engines against Triton's, and how far they agree.

python -m benchmarks.engines DATA [--artifacts DIR] [--processes N] [--rounds N] [--only NAME...]

Both sides are called through the gateway's own engine classes, on the same rows, by turns.
"""

import argparse
import asyncio
import logging
import os
import random
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import uvloop

from gateway_plugin.artifacts.artifact import JUDGE, ROUTER
from gateway_plugin.artifacts.slot import Slot
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.output import print_table
from gateway_plugin.config.engines import TritonConfig
from gateway_plugin.engines.embedded import EmbeddedJudging, EmbeddedRouting
from gateway_plugin.engines.endpoints import Endpoints
from gateway_plugin.engines.judge_process import JudgeProcess
from gateway_plugin.engines.protocol import JudgingEngine, RoutingEngine
from gateway_plugin.engines.triton import TritonJudging, TritonRouting
from gateway_plugin.errors import Unavailable
from gateway_plugin.fileio.jsonlines import read_objects
from gateway_plugin.judging.tiers import published_tiers
from gateway_plugin.judging.verdict import JudgeOptions, Submission
from gateway_plugin.routing.decision import RouteQuery
from gateway_plugin.routing.router import Router
from gateway_plugin.triton.wire import CASCADE_MODEL, ROUTER_MODEL
from tests.support.processes import ASSAY, free_port, running

CALLERS = (1, 8, 64)
SETS = ("qa_squad", "qa_evouna", "sum_summeval")
ROWS_A_TURN = {"router": 512, "textcnn": 192}
FEWEST_ROWS = 64
DETAILS = ("p50 / p99 ms", "CPU ms")

Call = Callable[[Submission], Awaitable[Any]]


def children_cpu_seconds() -> float:
    """Of both sides. The side that waits its turn spends next to none."""
    family = psutil.Process().children(recursive=True)
    return float(sum(sum(process.cpu_times()[:2]) for process in family))


@dataclass
class Tally:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)
    results: dict[Submission, Any] = field(default_factory=dict)

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def cells(self) -> list[str]:
        median, tail = 1000 * np.percentile(self.latencies, [50, 99])
        cpu = 1000 * self.cpu_seconds / len(self.latencies)
        return [f"{self.rate:.0f}", f"{median:.1f} / {tail:.1f}", f"{cpu:.2f}"]

    async def drive(self, call: Call, rows: Sequence[Submission], callers: int) -> None:
        waiting = iter(rows)

        async def caller() -> None:
            for row in waiting:
                sent = time.perf_counter()
                self.results[row] = await call(row)
                self.latencies.append(time.perf_counter() - sent)

        spent, own, began = children_cpu_seconds(), time.process_time(), time.perf_counter()
        await asyncio.gather(*(caller() for _ in range(callers)))
        self.seconds += time.perf_counter() - began
        self.cpu_seconds += time.process_time() - own + children_cpu_seconds() - spent


def routing(engine: RoutingEngine) -> Call:
    async def call(row: Submission) -> str:
        return (await engine.route(RouteQuery((row.query,)), None)).model

    return call


def judging(engine: JudgingEngine, tier: str | None) -> Call:
    async def call(row: Submission) -> float:
        # With a deadline, as a gRPC caller has.
        [verdict] = await engine.judge([row], JudgeOptions(tier), time.monotonic() + 60)
        return verdict.score

    return call


def disagreement(ours: Tally, theirs: Tally) -> str:
    pairs = [(found, theirs.results[row]) for row, found in ours.results.items()]
    if isinstance(pairs[0][0], str):
        return f"{sum(a != b for a, b in pairs)} of {len(pairs)} routes"
    return f"at most {max(abs(a - b) for a, b in pairs):.4f} in {len(pairs)}"


async def compare(
    name: str, sides: Sequence[Call], rows: Sequence[Submission], callers: int, rounds: int
) -> list[str]:
    draw = random.Random(callers)
    count = max(ROWS_A_TURN.get(name, FEWEST_ROWS), 2 * callers)
    embedded, triton = Tally(), Tally()
    turns = list(zip((embedded, triton), sides, strict=True))
    for _ in range(rounds):
        sample = draw.sample(rows, count)
        for tally, call in turns:
            await tally.drive(call, sample, callers)
        turns.reverse()
    share = f"{triton.rate / embedded.rate:.0%}"
    gap = disagreement(embedded, triton)
    return [name, str(callers), *embedded.cells(), *triton.cells(), share, gap]


async def await_start(server: subprocess.Popen[bytes], call: Call, row: Submission) -> None:
    while server.poll() is None:
        with suppress(Unavailable):
            await call(row)
            return
        await asyncio.sleep(1)
    sys.exit("Triton did not start: run `assay triton serve` to see why")


async def measure(
    options: argparse.Namespace, server: subprocess.Popen[bytes], address: str
) -> list[list[str]]:
    lines = (read_objects(options.data / "judging" / f"{name}.jsonl.gz") for name in SETS)
    rows = [Submission(row["query"], row["output"]) for each in lines for _, row in each]
    store = Store(options.artifacts)
    router = Slot(store, ROUTER, Router.load)
    judges = Slot(store, JUDGE, lambda found: JudgeProcess(found, options.processes))
    router.refresh()
    judges.refresh()
    config = TritonConfig(endpoints=(address,))
    to_router, to_cascade = (Endpoints(config, name, 120) for name in (ROUTER_MODEL, CASCADE_MODEL))
    engines = (EmbeddedJudging(judges), TritonJudging(to_cascade))
    work = {"router": [routing(EmbeddedRouting(router)), routing(TritonRouting(to_router, router))]}
    for tier in (*store.load(JUDGE, published_tiers), None):
        work[tier or "cascade"] = [judging(engine, tier) for engine in engines]
    logging.disable(logging.WARNING)  # that Triton is down, until it has started
    await await_start(server, work["cascade"][1], rows[0])
    table = [
        await compare(name, work[name], rows, callers, options.rounds)
        for name in options.only or work
        for callers in CALLERS
    ]
    await asyncio.gather(to_router.close(), to_cascade.close())
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("ASSAY_DATA")
    parser.add_argument("data", type=Path, nargs="?" if data else None, default=data)
    parser.add_argument("--artifacts", type=Path)
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="on each side")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="router, cascade, or a tier")
    options = parser.parse_args()
    port = free_port()
    command = [*ASSAY, "triton", "serve", "--artifacts", Store(options.artifacts).root]
    flags = ["--grpc-port", port, "--instances", options.processes]
    with running([*command, *flags], stderr=subprocess.DEVNULL) as server:
        table = uvloop.run(measure(options, server, f"127.0.0.1:{port}"))
    sides = [cell for side in ("embedded", "Triton") for cell in (f"{side} /s", *DETAILS)]
    print_table(["model", "callers", *sides, "Triton's share", "disagreement"], table)


if __name__ == "__main__":
    main()
