import asyncio
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import yaml

from assay import GatewayError
from tests.support.gateway import CHEAP, model
from tests.support.processes import ASSAY, environment, wait_for

pytestmark = pytest.mark.slow


def refusal(*flags):
    command = [*ASSAY, "serve", "--http-port", "0", "--grpc-port", "0", *map(str, flags)]
    ended = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    return ended.stderr


def children(process):
    """Those that do work, which leaves out multiprocessing's resource tracker."""
    found = psutil.Process(process.pid).children()
    return [child for child in found if "spawn_main" in " ".join(child.cmdline())]


def gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_it_will_not_listen_beyond_loopback_without_keys():
    assert "--allow-unauthenticated" in refusal("--host", "0.0.0.0")


def test_a_model_that_the_router_does_not_know_is_refused_by_name(tmp_path):
    (tmp_path / "assay.yaml").write_text("models: {mystery-7b: {cost_weight: 1}}")
    assert "mystery-7b" in refusal("--config", tmp_path / "assay.yaml", "--workers", 2)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        assert "--grpc-port" in refusal("--grpc-port", taken.getsockname()[1])


def test_a_request_in_flight_finishes_before_the_gateway_stops(start_gateway, start_node):
    release = threading.Event()

    async def answer(body):
        await asyncio.to_thread(release.wait, 60)
        return "Finished after all."

    node = start_node(answer)
    gateway = start_gateway({"models": {CHEAP: model(("a", node))}})
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(gateway.chat)
        wait_for(lambda: node.received)
        gateway.process.terminate()
        wait_for(lambda: "draining" in gateway.log())
        release.set()
        assert b"Finished after all." in reply.result().body
    assert gateway.process.wait(30) == 0


def test_judges_are_replaced_when_they_die_and_do_not_outlive_the_gateway(start_gateway):
    gateway = start_gateway()
    [judges] = children(gateway.process)
    judges.kill()
    with pytest.raises(GatewayError, match="UNAVAILABLE"):
        gateway.client.score("Why?", "Because.")
    assert gateway.client.score("Why?", "Because.").tier
    [judges] = children(gateway.process)
    gateway.process.kill()
    wait_for(lambda: gone(judges))


def test_workers_share_one_scrape_and_one_that_dies_is_replaced(start_gateway, start_node):
    gateway = start_gateway({"models": {CHEAP: model(("a", start_node()))}}, "--workers", 2)
    wait_for(lambda: gateway.log().count('"ready"') == 2)
    assert {gateway.chat().status for _ in range(40)} == {200}
    counts = [gateway.metric("assay_upstream_requests_total", worker=name) for name in "01"]
    assert (sum(counts), min(counts) > 0) == (40, True)

    children(gateway.process)[0].kill()
    wait_for(lambda: gateway.log().count('"ready"') == 3)
    assert {gateway.chat().status for _ in range(10)} == {200}
    workers = children(gateway.process)
    gateway.process.terminate()
    assert gateway.process.wait(30) == 0
    assert all(map(gone, workers))


def test_check_names_the_node_that_is_wrong(assay, tmp_path, start_node):
    good, misnamed, dead = start_node(models=[CHEAP]), start_node(models=["other"]), start_node()
    dead.stop()
    path = tmp_path / "assay.yaml"
    nodes = [("good", good), ("misnamed", misnamed), ("dead", dead)]
    path.write_text(yaml.safe_dump({"models": {CHEAP: model(*nodes)}}))
    checked = assay("check", "--config", path)
    assert (checked.code, checked.err) == (1, "assay: 2 of 3 nodes failed the check\n")
    assert "to one of: other" in checked.out
    assert "cannot be reached" in checked.out
    assert assay("check", "--config", path, "--offline").code == 0
    assert good.received == []


def test_the_demo_routes_scores_and_sends_live_traffic(assay, start_node):
    node = start_node(models=["local-model"])
    shown = assay("demo", "--url", node.url)
    assert shown.code == 0, shown.err
    for part in ("Estimated savings", "Paris is the capital", "scored these answers", "/metrics"):
        assert part in shown.out
    assert {one.body["model"] for one in node.received} == {"local-model"}
