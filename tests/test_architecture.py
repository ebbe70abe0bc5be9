"""The architecture page's path of a request is the one that a request takes."""

import re
import sys

import aiohttp
import yaml

from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.source import ConfigSource
from gateway_plugin.processes.worker import Worker
from gateway_plugin.server.wiring import serving
from tests.support.components import ROOT
from tests.support.gateway import CHEAP, model
from tests.support.processes import free_port

PAGE = ROOT / "docs" / "architecture.md"


async def test_a_request_passes_the_listed_files_in_order(start_node, tmp_path):
    section = (
        PAGE.read_text(encoding="utf-8").split("## The path of a request")[1].split("\n## ")[0]
    )
    listed = [str(ROOT / path) for path in re.findall(r"(?m)^\d+\. \[.*?\]\(\.\./(.*?)\)", section)]
    config = {"models": {CHEAP: model(("a", start_node()))}, "engines": {"judging": "none"}}
    (tmp_path / "assay.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    port, entered = free_port(), []
    source = ConfigSource(tmp_path / "assay.yaml", {"http_port": port, "grpc_port": 0})
    body = {"model": "auto", "messages": [{"role": "user", "content": "What is 2 + 2?"}]}

    async with serving(source, Store(), Worker()), aiohttp.ClientSession() as session:
        sys.setprofile(lambda frame, *_: entered.append(frame.f_code.co_filename))
        try:
            reply = await session.post(f"http://127.0.0.1:{port}/v1/chat/completions", json=body)
        finally:
            sys.setprofile(None)

    assert reply.status == 200
    later = iter(entered)
    assert [path for path in listed if path not in later] == []
    assert 0 < len(listed) <= 12
