"""Real processes on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.components import ROOT

ASSAY = [sys.executable, "-m", "gateway_plugin"]


def environment(**extra):
    return {**os.environ, "PYTHONPATH": str(ROOT), **{k: str(v) for k, v in extra.items()}}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout=60, interval=0.05):
    """Return the first true result. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := condition():
                return result
        except OSError:
            pass
        assert time.monotonic() < deadline, f"still not true after {timeout} s: {condition}"
        time.sleep(interval)


@contextmanager
def running(command, **options):
    options.setdefault("env", environment())
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
