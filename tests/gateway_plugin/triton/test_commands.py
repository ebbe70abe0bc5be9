"""`assay triton export` and `assay triton serve`, from an installed wheel."""

import platform
import socket
import subprocess
import sys

import psutil
import pytest
import tritonclient.grpc as grpc

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.triton.environment import prepare_environment
from gateway_plugin.triton.server import Ports
from tests.support.artifacts import republish
from tests.support.components import ROOT
from tests.support.processes import ASSAY, environment, free_port, running, wait_for
from tests.support.triton import CASCADE_ONLY, infer, is_ready, triton_home

pytestmark = pytest.mark.slow

QUESTION, ANSWER = "What is the capital of France?", "The capital of France is Paris."


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Options that make a process run the wheel's code, away from the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, ROOT], check=True)
    # Triton by itself can run from no path with a space or an accent in it.
    (home := folder / "Zoë's home").symlink_to(triton_home())
    return {"cwd": folder, "env": environment(PYTHONPATH=folder, ASSAY_HOME=home)}


def await_cascade(process, client):
    wait_for(lambda: process.poll() is not None or is_ready(client), timeout=180, interval=0.2)
    assert process.poll() is None


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_export_serves_with_no_assay_installed(installed, tmp_path, monkeypatch):
    store, written = tmp_path / 'a "store"', tmp_path / "written"
    version = republish(store, JUDGE)
    export = [*ASSAY, "triton", "export", written, "--artifacts", store, "--instances", "2"]
    subprocess.run(export, check=True, **installed)
    models = written.rename(tmp_path / "moved")
    assert "numpy>=1.26,<2" in (models / "requirements.txt").read_text(encoding="utf-8")
    assert (models / "Dockerfile").is_file()
    assert all(path.resolve().is_relative_to(models) for path in models.rglob("*"))

    monkeypatch.setenv("ASSAY_HOME", str(triton_home()))
    bare, port = prepare_environment(), free_port()
    command = [*bare.command(), f"--model-repository={models}", *Ports(port).flags()]
    command += [*CASCADE_ONLY, "--load-model=textcnn"]
    with (
        running(command, env=bare.variables(), cwd=tmp_path) as server,
        grpc.InferenceServerClient(f"127.0.0.1:{port}") as client,
    ):
        await_cascade(server, client)
        found = infer(
            client, "cascade", query=[QUESTION], output=[ANSWER], options=[{"tier": "textcnn"}]
        )
        assert 0 < found["score"][0] <= 10
        assert version.encode() in found["verdict"][0]
        assert client.get_model_config("textcnn").config.instance_group[0].count == 2


@pytest.mark.parametrize(("stop", "flags"), [("terminate", ()), ("kill", ("--", *CASCADE_ONLY))])
def test_serve_opens_one_loopback_port_and_leaves_nothing_running(installed, tmp_path, stop, flags):
    port = free_port()
    command = [*ASSAY, "triton", "serve", "--artifacts", tmp_path, "--grpc-port", port, *flags]
    with (
        running(command, stdout=subprocess.PIPE, **installed) as server,
        grpc.InferenceServerClient(f"127.0.0.1:{port}") as client,
    ):
        await_cascade(server, client)
        assert infer(client, "cascade", query=[QUESTION], output=[""])["score"] == [0]
        family = psutil.Process(server.pid).children(recursive=True)
        sockets = [one for process in family for one in process.net_connections()]
        receiver = [one.laddr for one in sockets if one.status == psutil.CONN_LISTEN]
        assert [(ip.removeprefix("::ffff:"), at) for ip, at in receiver] == [("127.0.0.1", port)]

        getattr(server, stop)()
        assert server.wait(60) == (0 if stop == "terminate" else -9)
        wait_for(lambda: all(map(has_ended, family)))
        assert server.stdout.read() == b""


def test_export_overwrites_nothing(assay, tmp_path):
    (tmp_path / "notes.txt").write_text("mine", encoding="utf-8")
    for target in (tmp_path, tmp_path / "notes.txt"):
        outcome = assay("triton", "export", target)
        assert (outcome.code, "new or empty" in outcome.err) == (1, True)
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == ["mine"]


def test_a_taken_port_is_named_before_anything_is_installed(assay, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = assay("triton", "serve", "--grpc-port", port)
    assert (outcome.code, f"port {port}" in outcome.err) == (1, True)
    assert not any(home.iterdir())


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("system", "Darwin", "Linux"), ("libc_ver", ("glibc", "2.31"), "glibc 2.35")],
)
def test_an_unfit_platform_is_pointed_to_the_container(assay, monkeypatch, name, value, cause):
    monkeypatch.setattr(platform, name, lambda: value)
    outcome = assay("triton", "serve", "--grpc-port", free_port())
    assert (outcome.code, cause in outcome.err, "container" in outcome.err) == (1, True, True)
