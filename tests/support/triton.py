"""A real `assay triton serve`, in a process of its own."""

import json
import urllib.request
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import tritonclient.grpc as grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.support.components import TOOLS, require
from tests.support.processes import ASSAY, environment, free_port, running, wait_for

# Enough of the repository for the structure tier, which starts in a fraction of the time.
CASCADE_ONLY = ("--model-control-mode=explicit", "--load-model=cascade")


def triton_home():
    """The `$ASSAY_HOME` in which `make tools` installed Triton."""
    require(any(TOOLS.glob("triton/*/finished")), "Triton")
    return TOOLS


def infer(client, model, **columns):
    """Call a model as a plain user would. A cell is text, bytes, or a dict to send as JSON."""
    inputs = []
    for name, cells in columns.items():
        rows = [[json.dumps(cell) if isinstance(cell, dict) else cell] for cell in cells]
        tensor = grpc.InferInput(name, [len(cells), 1], "BYTES")
        inputs.append(tensor.set_data_from_numpy(np.array(rows, dtype=object)))
    result = client.infer(model, inputs, client_timeout=60)
    names = [output.name for output in result.get_response().outputs]
    return {name: result.as_numpy(name).ravel().tolist() for name in names}


def is_ready(client, model="cascade"):
    with suppress(grpc.InferenceServerException):
        return client.is_model_ready(model, client_timeout=5)
    return False


class Triton:
    """It can be killed, and started again on the same ports. `flags` go to tritonserver."""

    def __init__(self, folder, *flags, artifacts=None, tls=None):
        self.artifacts = artifacts or folder / "artifacts"
        self.port, self.http_port, self.metrics_port = free_port(), free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log_path = folder / f"triton-{self.port}.log"
        self._command = [
            *(*ASSAY, "triton", "serve", "--artifacts", self.artifacts, "--grpc-port", self.port),
            *("--http-port", self.http_port, "--metrics-port", self.metrics_port, "--", *flags),
        ]
        self._tls = {"ssl": True, **tls} if tls else {}
        self._stack = ExitStack()

    def __enter__(self):
        with ExitStack() as stack:
            log = stack.enter_context(self.log_path.open("wb"))
            env = environment(ASSAY_HOME=triton_home())
            self.process = stack.enter_context(running(self._command, stderr=log, env=env))
            wait_for(self._started, timeout=180)
            self.client = stack.enter_context(grpc.InferenceServerClient(self.address, **self._tls))
            wait_for(self._live)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _started(self):
        assert self.process.poll() is None, self.log()
        return "Started Metrics Service" in self.log()

    def _live(self):
        with suppress(grpc.InferenceServerException):
            return self.client.is_server_live(client_timeout=5)
        return False

    @property
    def server(self):
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if child.name() == "tritonserver")

    def kill(self):
        self.server.kill()
        self.process.wait(20)
        self._stack.close()

    def log(self):
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def infer(self, model, **columns):
        return infer(self.client, model, **columns)

    def rows(self, model):
        """How many rows the model has answered, by Triton's own count."""
        return self.client.get_inference_statistics(model).model_stats[0].inference_count

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.metrics_port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (one for family in families for one in family.samples if one.name == name)
        return sum(one.value for one in samples if labels.items() <= one.labels.items())
