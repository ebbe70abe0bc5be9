"""Several workers on the same ports, each replaced if it dies."""

import logging
import multiprocessing
import signal
import socket
import sys
import tempfile
import threading
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.server import ServerConfig
from gateway_plugin.config.source import ConfigSource
from gateway_plugin.errors import AssayError, InvalidInput
from gateway_plugin.processes.lifetime import exit_with_parent
from gateway_plugin.processes.worker import Worker
from gateway_plugin.server.worker import run_worker
from gateway_plugin.telemetry.logs import json_logs

log = logging.getLogger(__name__)


def supervise(source: ConfigSource, store: Store, config: ServerConfig) -> None:
    ports = {name: _free_port(config, name) for name in ("http_port", "grpc_port")}
    source = ConfigSource(source.path, {**source.flags, **ports})
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    processes: dict[Worker, BaseProcess] = {}
    with tempfile.TemporaryDirectory(prefix="assay-") as folder, json_logs(config.log_level):
        try:
            for index in range(config.workers):
                worker = Worker(index, config.workers, Path(folder))
                processes[worker] = _start(source, store, worker)
            while not stop.wait(1.0):
                for worker in [worker for worker, one in processes.items() if not one.is_alive()]:
                    log.error("worker %d died, and is being replaced", worker.index)
                    try:
                        processes[worker] = _start(source, store, worker)
                    except AssayError as error:
                        log.error("worker %d did not start: %s", worker.index, error)
        finally:
            for process in processes.values():
                process.terminate()
            for process in processes.values():
                process.join()


def _free_port(config: ServerConfig, name: str) -> int:
    """Check that nothing holds the port, since SO_REUSEPORT would share it with any program."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    port: int = getattr(config, name)
    try:
        with socket.create_server((config.host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        flag = name.replace("_", "-")
        raise InvalidInput(
            f"cannot listen on {config.address(port)}: try another --{flag}"
        ) from error


def _start(source: ConfigSource, store: Store, worker: Worker) -> BaseProcess:
    """Return once the worker is ready."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(source, store, worker, sender))
    process.start()
    sender.close()
    with receiver:
        try:
            fault = receiver.recv()
        except EOFError:
            fault = "a worker died while starting"
    if fault:
        process.join()
        raise AssayError(fault)
    return process


def _work(source: ConfigSource, store: Store, worker: Worker, sender: Connection) -> None:
    exit_with_parent(signal.SIGTERM)
    try:
        run_worker(source, store, worker, on_ready=lambda: sender.send(""))
    except (AssayError, OSError) as error:
        sender.send(str(error))
        sys.exit(1)
    finally:
        # A process of multiprocessing's waits for its children before it shuts their pools down.
        for judges in multiprocessing.active_children():
            judges.terminate()
