"""One scrape for all workers: each one's series, told apart by a `worker` label.

Summing them here instead would make a restarted worker look like a reset of every counter.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from gateway_plugin.processes.worker import Worker

_TIMEOUT_SECONDS = 3.0


class Scrape(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = list(families)

    def collect(self) -> Iterable[Metric]:
        return self._families


@asynccontextmanager
async def sharing_metrics(registry: CollectorRegistry, worker: Worker) -> AsyncIterator[None]:
    """Let the other workers read this one's metrics."""

    def send(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            writer.write(generate_latest(registry))

    if worker.folder is None:
        yield
        return
    async with await asyncio.start_unix_server(send, _socket(worker.folder, worker.index)):
        yield


async def scrape(registry: CollectorRegistry, worker: Worker) -> Scrape:
    if worker.folder is None:
        return Scrape(registry.collect())
    sockets = [_socket(worker.folder, index) for index in range(worker.count)]
    families: dict[str, Metric] = {}
    for index, text in enumerate(await asyncio.gather(*map(_ask, sockets))):
        for family in text_string_to_metric_families(text):
            blank = Metric(family.name, family.documentation, family.type)
            merged = families.setdefault(family.name, blank)
            for sample in family.samples:
                merged.add_sample(sample.name, sample.labels | {"worker": str(index)}, sample.value)
    return Scrape(families.values())


def _socket(folder: Path, index: int) -> str:
    return str(folder / f"{index}.sock")


async def _ask(socket: str) -> str:
    """A worker's metrics as text, or nothing if it is being restarted."""
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            reader, writer = await asyncio.open_unix_connection(socket)
            with closing(writer):
                return (await reader.read()).decode()
    except OSError:
        return ""
