"""Kills and full disks."""

import resource
import subprocess
import sys

import psutil
import pytest

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from tests.support.artifacts import republish
from tests.support.gateway import CHEAP, model
from tests.support.processes import environment, wait_for

pytestmark = pytest.mark.slow

PUBLISH = """
import os, resource, signal, sys
from pathlib import Path
from tests.support.artifacts import republish

if sys.argv[2] == "killed":
    Path.rename = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
republish(Path(sys.argv[1]))
"""


def test_a_publisher_that_is_killed_or_out_of_space_leaves_the_store_as_it_was(tmp_path):
    store, first = Store(tmp_path), republish(tmp_path)
    for fate in ("killed", "out of space"):
        command = [sys.executable, "-c", PUBLISH, tmp_path, fate]
        ended = subprocess.run(command, env=environment(), capture_output=True, text=True)
        assert ended.returncode == -9 if fate == "killed" else "File too large" in ended.stderr
        assert [one.version for one in store.versions(ROUTER) if not one.starter] == [first]
    second = republish(tmp_path)
    assert store.load(ROUTER, lambda artifact: artifact.version) == second


def test_a_full_disk_fails_no_request_and_the_ledger_catches_up(start_gateway, start_node):
    config = {"models": {CHEAP: model(("a", start_node()))}, "judging": {"sample_rate": 1}}
    gateway = start_gateway(config)
    process, unlimited = psutil.Process(gateway.process.pid), resource.RLIM_INFINITY
    process.rlimit(psutil.RLIMIT_FSIZE, (1, unlimited))
    assert {gateway.chat(f"What is {number} + 1?").status for number in range(10)} == {200}
    wait_for(lambda: gateway.metric("assay_ledger_up") == 0)

    process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
    wait_for(lambda: gateway.metric("assay_ledger_up") == 1)
    wait_for(lambda: gateway.metric("assay_node_reputation") > 0)
    assert gateway.metric("assay_ledger_dropped_scores_total") == 0
