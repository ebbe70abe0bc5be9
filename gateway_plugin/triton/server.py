"""A Triton on this machine, listening on loopback."""

import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from gateway_plugin.artifacts.store import Store
from gateway_plugin.errors import InvalidInput, Unavailable
from gateway_plugin.triton.environment import Environment, prepare_environment
from gateway_plugin.triton.repository import link_repository

_HOST = "127.0.0.1"
_STDERR = 2


@dataclass(frozen=True)
class Ports:
    """A service with no port is off, so that two servers need differ only in what they open."""

    grpc: int
    http: int | None = None
    metrics: int | None = None

    def check_free(self) -> None:
        ports = list(filter(None, astuple(self)))
        if len(set(ports)) < len(ports):
            raise InvalidInput("each service needs a port of its own")
        for port in ports:
            try:
                socket.create_server((_HOST, port)).close()
            except OSError as error:
                raise Unavailable(f"cannot listen on port {port}: {error.strerror}") from error

    def flags(self) -> list[str]:
        flags = []
        for service, port in vars(self).items():
            opened = [f"--{service}-address={_HOST}", f"--{service}-port={port}"]
            flags += opened if port else [f"--allow-{service}=false"]
        return flags


def run_server(store: Store, ports: Ports, instances: int, flags: Sequence[str]) -> None:
    """Block until Triton ends. SIGTERM and SIGINT let it finish its requests first."""
    ports.check_free()
    installed = prepare_environment()
    with tempfile.TemporaryDirectory(prefix="assay-triton-") as scratch:
        # Triton's Python backend takes only plain ASCII paths, so it sees the user's through links.
        models, artifacts = Path(scratch, "models"), Path(scratch, "artifacts")
        environment = Environment(Path(scratch, "environment"))
        environment.root.symlink_to(installed.root)
        artifacts.symlink_to(store.root.absolute())
        link_repository(models, artifacts, instances)
        command = [*environment.command(), f"--model-repository={models}", *ports.flags(), *flags]
        variables = environment.variables()
        with (
            _doomed_group() as group,
            subprocess.Popen(command, env=variables, stdout=_STDERR, process_group=group) as triton,
        ):
            for stop in (signal.SIGTERM, signal.SIGINT):
                signal.signal(stop, lambda *_: triton.terminate())
    if triton.returncode not in (0, -signal.SIGTERM):
        raise Unavailable(f"Triton ended with status {triton.returncode}: its log is above")


@contextmanager
def _doomed_group() -> Iterator[int]:
    """A process group that is killed when this block ends, or this process does, even by SIGKILL.

    Triton would otherwise keep its ports, and its models' processes can hang when it is killed.
    """
    watch = ["/bin/sh", "-c", "read _; kill -s KILL 0"]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid
