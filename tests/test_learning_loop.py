"""Runs the commands of the page on learning, with scripted models in place of real ones."""

import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support.components import ROOT, program
from tests.support.envoy import Front
from tests.support.gateway import model
from tests.support.processes import ASSAY, free_port, running, wait_for
from tests.support.routing import write_lines
from tests.support.skills import answering, questions

pytestmark = pytest.mark.slow

SKILLS = {"small": ("sums",), "medium": ("places",), "large": ("sums", "places")}


def ask(front, question):
    body = {"model": "auto", "messages": [{"role": "user", "content": question["question"]}]}
    return front.request("/v1/chat/completions", body)


def right_answers(front, asked):
    return sum(one["answer"].encode() in ask(front, one).body for one in asked)


def send_rated_traffic(front, asked):
    for question in asked:
        reply = ask(front, question)
        score = 10 * (question["answer"].encode() in reply.body)
        rating = {"request_id": reply.headers["x-request-id"], "score": score}
        assert front.request("/v1/feedback", rating).status == 200


def prepare(assay, start_node, settings):
    """A router that has seen only sums, and the files that the page starts from."""
    models = {
        name: model((name, start_node(answering(*skills))), price=10.0**rank)
        for rank, (name, skills) in enumerate(SKILLS.items())
    }
    Path("assay.yaml").write_text(yaml.safe_dump({"models": models}) + settings)
    items = questions(260)
    write_lines(Path("sums.jsonl"), items[:80:2])
    write_lines(Path("trusted-items.jsonl"), items[80:120])
    Path("pool").mkdir()
    write_lines(Path("pool/quiz.jsonl"), items[120:220])
    first = assay("calibrate", "sums.jsonl", "--config", "assay.yaml", "--results", "results.jsonl")
    assert first.code == 0, first.err
    return items[221::2] + items[1:80:2]


def test_the_loop_ends_in_a_better_router_with_no_restart(assay, start_node, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    front = Front(free_port())
    page = (ROOT / "docs/route/learning.md").read_text(encoding="utf-8").partition("## Settings")[0]
    page = page.replace("8080", str(front.port)).replace("50051", "0").replace("\\\n", "")
    places = prepare(assay, start_node, re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    unseen = places[:10]
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", page))
    with ExitStack() as stack:
        for line in re.split(r"\n(?=\w)", script):
            command, _, target = line.partition(" > ")
            name, *arguments = (
                Path(word[6:-1]).read_text() if word.startswith("$(cat ") else word
                for word in shlex.split(command)
            )
            if name != "assay":
                subprocess.run([program(name), *arguments], check=True)
            elif arguments[0] == "serve":
                stack.enter_context(running([*ASSAY, *arguments]))
                wait_for(lambda: front.request("/readyz").status == 200, timeout=120)
                assert right_answers(front, unseen) < 3
                send_rated_traffic(front, places[10:])
            else:
                outcome = assay(*arguments)
                assert outcome.code == 0, outcome.err
                if target:
                    Path(target).write_text(outcome.out)
        assert "Promoted" in outcome.out
        assert len(Path("short.jsonl").read_text().splitlines()) == 20
        wait_for(lambda: right_answers(front, unseen) > 7)
