"""The rules and the panels, against a real Prometheus that scrapes real traffic."""

import json
import math
import re
import subprocess
from urllib.parse import urlencode

import pytest
import yaml
from aiohttp import web

from tests.support.components import ROOT, program
from tests.support.envoy import Front
from tests.support.gateway import CHEAP, DEAR, Gateway, model
from tests.support.node import Node
from tests.support.processes import free_port, running, wait_for

pytestmark = pytest.mark.slow

PROMETHEUS = ROOT / "deploy" / "prometheus"
PANELS = [
    panel
    for path in sorted((ROOT / "deploy" / "grafana" / "dashboards").glob("*.json"))
    for panel in json.loads(path.read_text(encoding="utf-8"))["panels"]
]
[GROUP] = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text(encoding="utf-8"))["groups"]
EASY = "Tom has 3 apples and buys 4 more. How many apples does he have now?"


def promtool(*arguments, text=None):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, cwd=PROMETHEUS)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def answer(body):
    asked = body["messages"][-1]["content"]
    if asked == "refuse":
        return web.json_response({"error": {"message": "no"}}, status=400)
    return " " if asked == "say nothing" else "Tom has 7 apples now, since 3 and 4 make 7."


def send_traffic(gateway):
    for text in (EASY, "refuse", "say nothing"):
        gateway.chat(text, "auto:0.8", stream=True)
    gateway.client.route(EASY)
    gateway.client.score(EASY, "Seven.")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Node(answer) as node:
        models = {CHEAP: model(("a", node), ("b", node)), DEAR: model(("c", node), price=20.0)}
        config = {"models": models, "judging": {"sample_rate": 1.0}, "server": {"drain_seconds": 0}}
        with Gateway(tmp_path_factory.mktemp("gateway"), config, "--workers", 2) as gateway:
            send_traffic(gateway)
            for _ in range(100):
                gateway.client.route(EASY)
            yield gateway


@pytest.fixture(scope="module")
def query(tmp_path_factory, gateway):
    folder, front = tmp_path_factory.mktemp("prometheus"), Front(free_port())
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text(encoding="utf-8"))
    job = config["scrape_configs"][0]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{gateway.http_port}"]}]
    config |= {"global": {"scrape_interval": "2s"}, "scrape_configs": [job], "rule_files": []}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config), encoding="utf-8")

    def ask(expression):
        expression = re.sub(r"\$__(rate_interval|range)", "10m", expression)
        reply = front.request(f"/api/v1/query?{urlencode({'query': expression})}")
        assert reply.status == 200, reply.body
        series = reply.json()["data"]["result"]
        return [one["metric"] for one in series if math.isfinite(float(one["value"][1]))]

    command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{front.port}"]
    paths = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    with running([*command, *paths, "--log.level=error"]):
        wait_for(lambda: front.request("/-/ready").status == 200)
        wait_for(lambda: ask('up{job="assay"} == 1'), interval=0.5)
        yield ask


def test_each_alert_fires_on_its_fault_and_is_quiet_otherwise():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts_test.yml")
    tests = yaml.safe_load((PROMETHEUS / "alerts_test.yml").read_text(encoding="utf-8"))["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    assert {(check["alertname"], bool(check["exp_alerts"])) for check in checks} == {
        (rule["alert"], fires) for rule in GROUP["rules"] for fires in (True, False)
    }


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_every_panel_has_data_with_the_labels_of_its_legend(gateway, query, panel):
    [target] = panel["targets"]

    def data():
        # A rate needs its counter to rise between two scrapes.
        return query(target["expr"]) or send_traffic(gateway)

    legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
    assert all(legend <= labels.keys() for labels in wait_for(data, interval=1))


def test_the_metrics_pass_promtool_and_the_rules_name_real_ones(gateway, start_gateway):
    exposed = gateway.request("/metrics").body
    promtool("check", "metrics", text=exposed)

    # The first gateway's port stands in for a Triton server that serves no model.
    on_triton = {"engines": {"judging": "triton", "triton": {"endpoints": [gateway.address]}}}
    exposed += start_gateway(on_triton).request("/metrics").body
    declared = set(re.findall(r"^# TYPE (\w+)", exposed.decode(), re.MULTILINE))
    assert {
        name for rule in GROUP["rules"] for name in re.findall(r"assay_\w+", rule["expr"])
    } <= declared
