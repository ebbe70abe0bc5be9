"""The pool, the prompts and the processes that the gateway's benchmarks share."""

import socket
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.starter import load_starter
from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.routing.router import Router
from tests.support.gateway import Gateway
from tests.support.processes import free_port, running, wait_for
from trainers.readers import read_evidence


def prompts(data: Path) -> list[str]:
    """Every fifth prompt of LLMRouter's set: about a thousand, of 310 characters on average."""
    return [item.prompt for item in read_evidence([data / "routing/llmrouter.jsonl.gz"]).items[::5]]


def chats(texts, model="auto"):
    return [{"model": model, "messages": [{"role": "user", "content": text}]} for text in texts]


def pool(*nodes):
    """The starter's default pool, with every model on the same nodes."""
    offers = load_starter(ROUTER, Router.load).offers
    return {
        offer.name: {
            "input_usd_per_mtok": offer.input_price,
            "output_usd_per_mtok": offer.output_price,
            "nodes": [{"name": f"node-{place}", "url": url} for place, url in enumerate(nodes)],
        }
        for offer in offers
    }


@contextmanager
def baseline(kind, *arguments):
    """Yield the port of one of `baselines`."""
    port = free_port()
    with running([sys.executable, "-m", "benchmarks.gateway.baselines", kind, port, *arguments]):
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        yield port


@contextmanager
def gateway(config, *flags, **variables):
    with (
        tempfile.TemporaryDirectory() as folder,
        Gateway(Path(folder), config, *flags, **variables) as started,
    ):
        yield started


def resident_megabytes(pid):
    """Of a process and all its children, with the pages that they share counted once."""
    parent, total = psutil.Process(pid), 0
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6
