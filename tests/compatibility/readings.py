"""What is asked of the stored samples: by the release that wrote them, and again by the tests.

Each function runs in a copy of the samples, which is the working directory, with `$ASSAY_HOME` at
its `home`. It returns plain JSON. `assay` runs a command.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from google.protobuf.json_format import MessageToDict

from assay import GatewayError
from gateway_plugin.config import load_config
from tests.support.network import call
from tests.support.processes import wait_for

# The URL is part of a cached reply's key, so the port cannot be chosen at each run.
LLM_PORT = 29431
LLM = ["--llm-url", f"http://127.0.0.1:{LLM_PORT}/v1", "--llm-model", "scripted"]
SECRETS = {name.upper(): name for name in ("admin", "app", "acme", "eva", "eve", "evi")}
TIERS = ("structure", "textcnn", "minilm", "deberta")
REQUIREMENT = "Arithmetic word problems"
TRAIN_MINILM = [
    *("train", "judge", "judged.jsonl", "--tier", "minilm", "--backbone", "./backbone"),
    *("--epochs", 2, "--batch-size", 64, "--learning-rate", 0.003, "--fp32"),
]


def read_lines(name):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def read_yaml(name):
    return yaml.safe_load(Path(name).read_text("utf-8"))


def succeed(outcome):
    assert outcome.code == 0, outcome.err
    return outcome


@contextmanager
def llm_server(answer=None):
    """Yields the requests that reach `LLM_PORT`. Without `answer`, each is refused."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            message = {"role": "assistant", "content": answer(received[-1]) if answer else ""}
            usage = {"prompt_tokens": 20, "completion_tokens": 10}
            reply = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
            self.send_response(200 if answer else 400)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        allow_reuse_port = True
        request_queue_size = 128

    with Server(("127.0.0.1", LLM_PORT), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield received
        finally:
            server.shutdown()


def selection(assay):
    versions = assay("artifacts", "list", "--json").json()["versions"]
    return [version for version in versions if not version["version"].startswith("starter")]


def static_router(assay):
    dials = ("0.8", "1.0", "max")
    return {dial: assay("route", "prompts.jsonl", "--quality", dial).lines() for dial in dials}


def sentence_router(assay):
    [withheld] = [one["version"] for one in selection(assay) if one["withheld"]]
    succeed(assay("artifacts", "pin", "router", withheld))
    return [
        {
            "artifact_version": line["artifact_version"],
            "quality": {one["model"]: one["quality"] for one in line["candidates"]},
        }
        for line in assay("route", "prompts.jsonl").lines()
    ]


def judge(assay):
    score = ["score", "answers.jsonl", "--use-reference"]
    by_tier = {tier: assay(*score, "--tier", tier).lines() for tier in TIERS}
    return by_tier | {"cascade": assay(*score).lines()}


def mirt(assay):
    return assay("place", "newcomer.jsonl", "--next", 2, "--json").json()


def sae(assay):
    return assay("gaps", "topics.jsonl", "--model", "weak", "--json").json()


def results_file(assay):
    ranked = assay("leaderboard", "results.jsonl", "--json").json()["models"]
    return {one["model"]: (one["comparisons"], one["mean_score"]) for one in ranked}


def configuration(_):
    def plain(value):
        return sorted(value) if isinstance(value, frozenset) else str(value)

    settings = load_config(Path("every-key.yaml")).model_dump()
    return json.loads(json.dumps(settings, default=plain))


def plain_plan(assay):
    return _build(assay, "plain")


def llm_plan(assay):
    return _build(assay, "llm", *LLM)


def _build(assay, name, *flags):
    options = ["--pool", "pool", "--size", 4, "--plan", f"plans/{name}.yaml", "--out", "set.jsonl"]
    succeed(assay("build-benchmark", REQUIREMENT, *options, *flags))
    return read_lines("set.jsonl")


def cached_labels(assay):
    succeed(assay("label", "answers.jsonl", "--out", "labelled.jsonl", *LLM))
    return [(row["score"], row["reason"]) for row in read_lines("labelled.jsonl")]


def cached_calibration(assay):
    bill = assay("calibrate", "items.jsonl", "--config", "models.yaml", "--dry-run", "--json")
    return bill.json()


def cached_new_model(assay):
    """This reads the router's held-out predictions too."""
    added = assay("add-model", "abacus", "items.jsonl", "--config", "models.yaml", "--json").json()
    return {"models": added["models"], "spent": added["spent"]}


COMMANDS = {
    reading.__name__: reading
    for reading in (
        *(selection, static_router, sentence_router, judge, mirt, sae, results_file),
        *(configuration, plain_plan, llm_plan, cached_labels, cached_calibration, cached_new_model),
    )
}


def rpc(gateway, name, key="admin", **fields):
    return MessageToDict(call(gateway, name, key, **fields), preserving_proto_field_name=True)


def post(gateway, path, body, key="admin"):
    reply = gateway.request(path, body, key)
    assert reply.status == 200, reply.body
    return reply.json()


def profiles(gateway):
    body = {"models": ["weak", "m0", "m1"], "prompt": "jury verdict court witness appeal"}
    return post(gateway, "/v1/profile", body)


def audited(gateway):
    """The secret chooses which early exits go on to the top tier."""
    flags = []
    for number, row in enumerate(read_lines("judged.jsonl")[:24]):
        fields = {"request_id": f"audit-{number}", "model": "adder", "query": row["query"]}
        outputs = [{"node": "north", "output": row["output"]}]
        scored = call(gateway, "SubmitOutputs", "admin", outputs=outputs, **fields).scores
        flags.append("audited" in scored["north"].flags)
    return flags


def learned_weights(gateway):
    """One more trusted score, on top of each method's saved state."""
    config, weights = read_yaml("gateway.yaml"), {}
    feedback = {"answer": read_lines("answers.jsonl")[0], "score": 9}
    for method in ("ema", "ucb", "gradient"):
        if config["judging"]["calibrator"] != method:
            config["judging"]["calibrator"] = method
            gateway.reconfigure(config)
        weights[method] = post(gateway, "/v1/feedback", feedback)["weights"]
    return weights


SERVED = {reading.__name__: reading for reading in (profiles, audited, learned_weights)}


def ledger(assay, gateway, *flags):
    """Reads every table, and then closes the open round. `flags` go to each command."""
    found = {
        " ".join(map(str, words)): assay(*words, *flags, "--json").json()
        for words in (
            ("nodes", "list"),
            ("nodes", "scores", "north", "--count", 4),
            ("rewards", "show", 1),
            ("rewards", "statement", "rented"),
            ("rewards", "preview", "--budget", 5000),
        )
    }
    found["verify"] = succeed(assay("rewards", "verify", 1, *flags)).out
    found["traffic"] = assay("traffic", "--config", gateway.config_path).lines()
    found["standings"] = rpc(gateway, "ListNodes")
    found["heartbeat"] = rpc(gateway, "Heartbeat", "acme", node="rented")
    with pytest.raises(GatewayError) as refused:
        register(gateway, "banned", f"http://127.0.0.1:{LLM_PORT}/v1")
    found["ban"] = refused.value.code.name
    [submitted] = read_lines("submitted.jsonl")
    found["receipt"] = rpc(gateway, "SubmitOutputs", **submitted)
    rounds = json.loads(Path("rounds.json").read_text("utf-8"))
    found["closed round"] = rpc(gateway, "GetRound", "eva", round_id=rounds["closed"])
    [assignment] = rpc(gateway, "ListAssignments", "evi")["assignments"]
    found["open round"] = {key: assignment[key] for key in ("round_id", "query", "output")}
    rpc(gateway, "Vote", "evi", round_id=rounds["open"], score=4)
    wait_for(lambda: call(gateway, "GetRound", "evi", round_id=rounds["open"]).closed)
    found["once closed"] = rpc(gateway, "GetRound", "evi", round_id=rounds["open"])
    [held] = assay("nodes", "scores", "south", "--count", 1, *flags, "--json").json()["scores"]
    found["held score"] = {key: value for key, value in held.items() if key != "at"}
    return found


def register(gateway, node, url):
    models = [{"model": "adder", "served_as": "adder-q4", "max_concurrency": 3}]
    listing = {"url": url, "models": models, "api_key": "made-up", "protocols": ["chat"]}
    return rpc(gateway, "Register", "acme", node=node, payout_account=f"{node}-account", **listing)
