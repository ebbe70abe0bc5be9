"""The gateway's speed beside its peers: `python -m benchmarks.gateway.speed DATA`."""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import yaml

from assay.v1.router_pb2 import RouteRequest
from benchmarks.gateway.baselines import NO_OP_PATH
from benchmarks.gateway.bench import baseline, chats, gateway, pool, prompts, resident_megabytes
from benchmarks.gateway.load import KEY, Run, grpc_rate, http_load
from benchmarks.ratio import Bound, Ratio
from gateway_plugin.config.traffic import JudgingConfig
from tests.support.components import TOOLS
from tests.support.processes import environment, free_port, running, wait_for

CHAT = "/v1/chat/completions"
ROUNDS = 9


def in_turns(**loads):
    """Each load's median over rounds that alternate, so that all sides meet the same noise."""
    runs = [{name: load() for name, load in loads.items()} for _ in range(ROUNDS)]
    assert not any(run.refused for turn in runs for run in turn.values())
    columns = {
        name: zip(*(vars(turn[name]).values() for turn in runs), strict=True) for name in loads
    }
    return {name: Run(*map(statistics.median, values)) for name, values in columns.items()}


@contextmanager
def litellm(node_url):
    """Yield its URL, its seconds to ready, and its process."""
    deployment = {"model": "openai/model", "api_base": node_url, "api_key": "none"}
    config = {"model_list": [{"model_name": "auto", "litellm_params": deployment}]}
    offline = environment(
        LITELLM_LOCAL_MODEL_COST_MAP=True,
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True,
        LITELLM_LOG="ERROR",
        LITELLM_MASTER_KEY=KEY,
    )
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", encoding="utf-8") as file:
        yaml.safe_dump(config, file)
        file.flush()
        flags = ["--config", file.name, "--host", "127.0.0.1", "--port", port]
        command = [TOOLS / "litellm/bin/litellm", *flags, "--telemetry", "False"]
        started = time.monotonic()
        with running(command, env=offline, stdout=subprocess.DEVNULL) as process:
            wait_for(lambda: process.poll() or urllib.request.urlopen(f"{url}/health/liveliness"))
            assert process.poll() is None, "LiteLLM did not start"
            yield url, time.monotonic() - started, process


def memory(measure, served, peer_process):
    sizes = map(resident_megabytes, (served.process.pid, peer_process.pid))
    return Ratio(measure, "LiteLLM", *sizes, "MB")


def grpc_route(served, texts):
    request = RouteRequest(prompt=sorted(texts, key=len)[len(texts) // 2])
    with baseline("grpc") as idle, baseline("deciding-grpc") as deciding:
        sides = [(served.address, "/assay.v1.RouterService/Route")]
        sides += [(f"127.0.0.1:{port}", NO_OP_PATH) for port in (idle, deciding)]
        rates = [[grpc_rate(*side, request, 2) for side in sides] for _ in range(ROUNDS)]
    assert served.metric("assay_requests_total", api="grpc:Route", code="ok") > rates[0][0]
    ours, theirs, best = map(statistics.median, zip(*rates, strict=True))
    for kind, rate in ((Ratio, ours), (Bound, best)):
        yield kind("gRPC Route, rate", "a no-op `grpc.aio` method", rate, theirs, "/s")


def latency(served, texts, node, peer, deciding):
    routes, bodies = [{"prompt": text} for text in texts], chats(texts)
    runs = in_turns(
        health=lambda: http_load(served.url + "/healthz", [], 1, 1),
        route=lambda: http_load(served.url + "/v1/route", routes, 1, 1),
        node=lambda: http_load(node + CHAT, bodies, 1, 1),
        ours=lambda: http_load(served.url + CHAT, bodies, 1, 2),
        best=lambda: http_load(deciding + CHAT, bodies, 1, 1),
        peer=lambda: http_load(peer + CHAT, bodies, 1, 3),
    )
    health, direct, ours, theirs = runs["health"].p50_ms, runs["node"], runs["ours"], runs["peer"]
    added, least = ours.p50_ms - direct.p50_ms, runs["best"].p50_ms - direct.p50_ms
    yield Ratio("`POST /v1/route`, p50", "`GET /healthz`", runs["route"].p50_ms, health)
    yield Ratio("Proxy, added p50", "`GET /healthz`", added, health)
    yield Bound("Proxy, added p50", "`GET /healthz`", least, health)
    yield Ratio("Proxy, added p50", "LiteLLM", added, theirs.p50_ms - direct.p50_ms)
    tails = ours.p99_ms - direct.p99_ms, theirs.p99_ms - direct.p99_ms
    yield Ratio("Proxy, added p99", "LiteLLM", *tails)


def throughput(served, texts, node, peer, deciding):
    bodies = chats(texts)
    with baseline("proxy", f"{node}/v1") as port:
        runs = in_turns(
            ours=lambda: http_load(served.url + CHAT, bodies, 32, 2),
            bare=lambda: http_load(f"http://127.0.0.1:{port}{CHAT}", bodies, 32, 2),
            best=lambda: http_load(deciding + CHAT, bodies, 32, 2),
            peer=lambda: http_load(peer + CHAT, bodies, 32, 3),
        )
    rate, bare = runs["ours"].rate, runs["bare"].rate
    yield Ratio("Proxy, rate", "LiteLLM", rate, runs["peer"].rate, "/s")
    yield Ratio("Proxy, rate", "a bare reverse proxy", rate, bare, "/s")
    yield Bound("Proxy, rate", "a bare reverse proxy", runs["best"].rate, bare, "/s")


def throughput_while_scoring(served, texts, peer):
    """The judges yield to the proxy, so a second row says how far they keep up with it."""
    bodies, scored_rates = chats(texts), []

    def scored():
        return served.metric("assay_score_count", source="live")

    def judges_idle():
        before = scored()
        time.sleep(0.5)
        return scored() == before

    def ours():
        before = scored()
        run = http_load(served.url + CHAT, bodies, 32, 2)
        scored_rates.append(run.rate * (scored() - before) / run.requests)
        # Answers that are still queued would take a core from the peer's turn.
        wait_for(judges_idle)
        return run

    runs = in_turns(ours=ours, peer=lambda: http_load(peer + CHAT, bodies, 32, 3))
    rate, share = runs["ours"].rate, JudgingConfig().sample_rate
    yield Ratio(f"Proxy, rate, scoring {share:.0%}", "LiteLLM", rate, runs["peer"].rate, "/s")
    kept_up = statistics.median(scored_rates), share * rate
    yield Ratio("Answers scored meanwhile", "those sampled", *kept_up, "/s")


def beside_busy_judges(served, texts):
    def route():
        return http_load(served.url + "/v1/route", [{"prompt": text} for text in texts], 1, 2)

    def route_while_judging():
        rows = [{"query": a, "output": b * 4} for a, b in itertools.pairwise(texts)]
        with ThreadPoolExecutor() as threads:
            judging = threads.submit(http_load, served.url + "/v1/score", rows, 8, 3)
            time.sleep(0.5)
            run = route()
            assert judging.result().requests
        wait_for(lambda: served.metric("assay_in_flight") == 0)
        return run

    runs = in_turns(idle=route, busy=route_while_judging)
    tails = runs["busy"].p99_ms, runs["idle"].p99_ms
    yield Ratio("Routing p99, judges saturated", "the same, idle", *tails)


def measure(data: Path):
    texts = prompts(data)
    with baseline("node") as port:
        node = f"http://127.0.0.1:{port}"
        # Scoring is off, since the peers do none, except in the rows that say otherwise.
        config = {"models": pool(f"{node}/v1"), "judging": {"sample_rate": 0}}
        with litellm(f"{node}/v1") as (peer, peer_ready, peer_process):
            started = time.monotonic()
            with gateway(config) as served:
                ready = time.monotonic() - started
                yield Ratio("Start to ready", "LiteLLM", ready, peer_ready, "s")
                yield memory("Resident memory", served, peer_process)
            with gateway(config | {"engines": {"judging": "none"}}) as served:
                yield memory("Resident memory, without judges", served, peer_process)
            with gateway(config) as served, baseline("deciding-proxy", f"{node}/v1") as least:
                servers = node, peer, f"http://127.0.0.1:{least}"
                yield from latency(served, texts, *servers)
                yield from throughput(served, texts, *servers)
                yield from grpc_route(served, texts)
                yield from beside_busy_judges(served, texts)
            with gateway({"models": config["models"]}) as served:
                yield from throughput_while_scoring(served, texts, peer)


if __name__ == "__main__":
    for ratio in measure(Path(sys.argv[1])):
        print(ratio.row(), flush=True)
