"""Load from wrk and h2load, which cost far less than the servers that they drive."""

import json
import re
import secrets
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Sent to every server alike. LiteLLM will not start without a key.
KEY = f"sk-{secrets.token_hex(24)}"

# Each line of the file in the first argument is one request's body, and they are sent in turn.
_SCRIPT = """
local requests, turn = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    local headers = {["Content-Type"] = "application/json", Authorization = "Bearer " .. args[2]}
    local post = wrk.format("POST", nil, headers, body)
    table.insert(requests, body == "" and wrk.format("GET") or post)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(run, latency)
  local errors = run.errors
  print(run.requests, errors.status + errors.connect + errors.read + errors.write + errors.timeout,
        run.requests / run.duration * 1e6,
        latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end
"""


@dataclass(frozen=True)
class Run:
    requests: float
    refused: float
    rate: float
    p50_ms: float
    p99_ms: float


def http_load(url, bodies, connections, seconds):
    """With no bodies, GET."""
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "load.lua"), Path(folder, "bodies")
        script.write_text(_SCRIPT, encoding="utf-8")
        lines.write_text("\n".join(map(json.dumps, bodies)) + "\n", encoding="utf-8")
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "20s", "-s", script]
        report = subprocess.check_output(["wrk", *options, url, "--", lines, KEY], text=True)
    return Run(*map(float, report.splitlines()[-1].split()))


def grpc_rate(address, path, message, seconds):
    """Calls a second, 32 at a time. h2load does not look at the gRPC status, so check it apart."""
    with tempfile.NamedTemporaryFile() as frame:
        payload = message.SerializeToString()
        frame.write(b"\0" + len(payload).to_bytes(4) + payload)
        frame.flush()
        options = ["-c4", "-m8", f"-D{seconds}", "-d", frame.name]
        headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
        command = ["h2load", *options, *headers, f"http://{address}{path}"]
        report = subprocess.check_output(command, text=True)
    return float(re.search(r"finished in [\d.]+m?s, ([\d.]+) req/s", report)[1])
