"""Assay as users install it, away from the checkout and with no extra."""

import os
import subprocess
import sys
import urllib.request

import pytest

from assay import Client
from tests.support.components import ROOT
from tests.support.processes import free_port, running, wait_for

pytestmark = pytest.mark.slow


def run(*command, **options):
    command = [str(part) for part in command]
    return subprocess.run(command, capture_output=True, text=True, **options)


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    succeed(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def wheel(folder):
    succeed(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", [wheel, lambda _: f"git+file://{ROOT}"], ids=["wheel", "git"])
def test_an_install_serves_without_torch_or_a_model_hub(venv, source, tmp_path):
    succeed(venv / "pip", "uninstall", "--yes", "assay-gateway")
    succeed(venv / "pip", "install", "--no-compile", source(tmp_path))
    env = {**os.environ, "PYTHONPATH": "", "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    away = {"cwd": tmp_path, "env": env}
    assert run(venv / "python", "-c", "import torch", **away).returncode != 0

    http, grpc = free_port(), free_port()
    with running([venv / "assay", "serve", "--http-port", http, "--grpc-port", grpc], **away):
        wait_for(lambda: urllib.request.urlopen(f"http://127.0.0.1:{http}/readyz"), timeout=120)
        with Client(f"127.0.0.1:{grpc}") as client:
            assert client.route("What is 12 times 12?").model
            assert 0 < client.score("What is 12 times 12?", "It is 144.").score <= 10

    refused = run(venv / "assay", "train", "router", "results.jsonl", **away)
    assert (refused.returncode, "[train]" in refused.stderr) == (1, True)
