"""Runs the tutorial's own commands, with scripted models on free ports in place of its servers."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from urllib.request import urlopen

import pytest

from tests.support.components import ROOT, program
from tests.support.node import last_text
from tests.support.processes import ASSAY, free_port, running, wait_for
from tests.support.skills import answering, questions, solve

pytestmark = pytest.mark.slow


def answering_or_judging(body):
    text = last_text(body)
    if "answer_A" not in text:
        return answering("sums", "places")(body)
    case = json.loads(text[text.index("{") : text.rindex("}") + 1])
    return "[[A]]" if solve(case["request"])[1] in case["answer_A"] else "[[B]]"


def test_the_tutorial_ends_in_routed_traffic(assay, start_node, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = [{"messages": [{"role": "user", "content": one["question"]}]} for one in questions(80)]
    (tmp_path / "requests.jsonl").write_text("".join(json.dumps(line) + "\n" for line in log))
    ports = {
        "8001": start_node(answering("sums"), ["small-3b"]).port,
        "8002": start_node(answering("places"), ["medium-14b"]).port,
        "8003": start_node(answering_or_judging, ["large-70b"]).port,
        "8080": free_port(),
        "50051": 0,
    }
    page = (ROOT / "docs/start/tutorial.md").read_text(encoding="utf-8")
    page = re.sub("|".join(ports), lambda port: str(ports[port[0]]), page).replace("\\\n", "")
    with ExitStack() as stack:
        for name, *arguments in map(shlex.split, re.findall(r"(?s)```sh\n(.*?)```", page)):
            if name == "curl":
                reply = subprocess.check_output([program(name), *arguments], text=True)
            elif arguments[0] == "serve":
                stack.enter_context(running([*ASSAY, *arguments]))
                wait_for(
                    lambda: urlopen(f"http://127.0.0.1:{ports['8080']}/readyz").close() or True
                )
            else:
                outcome = assay(*arguments)
                assert outcome.code == 0, outcome.err
    assert "x-assay-model: small-3b" in reply
    assert "591" in reply
