import asyncio
import json
import re
from collections import Counter, defaultdict

import pytest
import yaml

from tests.support.processes import ASSAY, running, wait_for

WISH = "Can it do sums?"
SUMS = {"name": "sums", "description": "Math word problems"}
READING = {"name": "reading", "description": "Reading comprehension"}
FITTING = {"sums": "first", "more sums": "first", "reading": "second"}
PASSED = dict.fromkeys(("one_right_answer", "faithful", "no_leak", "needs_evidence"), True)


def rated(value):
    return dict.fromkeys(("alignment", "robustness", "signal_preservation"), value)


def follow_the_plan(material):
    left = material["planned"][len(material["history"]) :]
    return {"step": left[0] if left else None}


class Script:
    """Answers by the title of the schema that is asked for, from the prompt's JSON material."""

    def __init__(self, steps=(), **answers):
        def ground(material):
            fits = FITTING.get(material["subtask"]["name"]) == material["data_set"]["name"]
            return {"steps": list(steps), "reason": "off topic", "ratings": rated(5 if fits else 1)}

        self.asked = defaultdict(list)
        self.answers = {
            "Design": lambda _: {"subtasks": [SUMS]},
            "ToolPlan": ground,
            "Move": follow_the_plan,
            "Review": lambda _: {"reasoning": "fine", **PASSED},
            **answers,
        }

    def __call__(self, body):
        text = body["messages"][0]["content"]
        text = text if isinstance(text, str) else "\n".join(one.get("text", "") for one in text)
        material, schema = map(json.loads, re.findall(r"(?m)^\{.*$", text))
        self.asked[schema["title"]].append(material)
        return json.dumps(self.answers[schema["title"]](material))


@pytest.fixture
def llm(start_node):
    return lambda script: ["--llm-url", start_node(script).url, "--llm-model", "scripted"]


def test_a_subtask_with_no_data_goes_back_to_design(site, llm):
    poetry = {"name": "poetry", "description": "Scansion of Latin verse"}
    script = Script(
        Design=lambda asked: {"subtasks": [READING] if asked["failed"] else [SUMS, poetry]}
    )
    items = site.items(WISH, 6, *llm(script))
    assert Counter(item["source"] for item in items) == {"first": 3, "second": 3}
    revision = script.asked["Design"][1]
    assert (revision["kept"], revision["failed"][0]["subtask"]["name"]) == (["sums"], "poetry")
    assert "off topic" in revision["failed"][0]["reasons"][0]


def test_design_gives_up_after_four_rounds(site, llm):
    script = Script(Design=lambda _: {"subtasks": [SUMS | {"modality": "audio"}]})
    refused = site.build(WISH, 6, *llm(script))
    assert (refused.code, len(script.asked["Design"])) == (1, 4)
    assert "do not end in audio" in refused.err


def test_quotas_are_adjusted_to_a_shared_capacity(site, llm):
    subtasks = [SUMS | {"share": 5}, SUMS | {"name": "more sums", "share": 4}, READING]
    tries = [
        {"sums": 13, "more sums": 13, "reading": 4},
        {"sums": 12, "more sums": 12, "reading": 6},
    ]
    script = Script(
        Design=lambda _: {"subtasks": subtasks},
        Quotas=lambda asked: {"quotas": tries[len(asked["diagnoses"]) - 1]},
    )
    assert Counter(item["task"] for item in site.items(WISH, 30, *llm(script))) == tries[1]
    diagnosis = "27 items are needed for 'sums' and 'more sums', and only 24 fit"
    assert script.asked["Quotas"][0]["diagnoses"] == [diagnosis]


def test_allocation_gives_up_after_three_rounds(site, llm):
    script = Script(
        Design=lambda _: {"subtasks": [SUMS, READING]},
        Quotas=lambda asked: {"quotas": asked["quotas"]},
    )
    refused = site.build(WISH, 30, *llm(script))
    assert (len(script.asked["Quotas"]), "only 10 fit" in refused.err) == (3, True)


def test_the_llm_tools_run_and_a_new_key_is_marked(site, llm):
    tools = ["build_context", "write_dialogue", "change_reasoning", "rewrite_question"]

    def double(asked):
        item = asked["item"]
        return {
            "question": f"{item['question']} Doubled?",
            "working": "",
            "answer": 2 * int(item["answer"]),
        }

    script = Script(
        [{"tool": tool} for tool in tools],
        Context=lambda asked: {"context": asked["item"].get("context", "") + "A: Hello."},
        Variant=double,
        Rewrite=lambda asked: {"question": f"Now: {asked['item']['question']}"},
    )
    for item in site.items(WISH, 3, *llm(script)):
        assert int(item["answer"]) == 2 * int(site.sources()[item["source_id"]]["answer"])
        assert (item["steps"], item["key"]) == (tools, "model-labelled")
        assert (item["context"], item["question"][:4]) == ("A: Hello.A: Hello.", "Now:")


def test_a_leak_is_repaired_and_a_wrong_item_is_replaced(site, llm):
    def rewrite(asked):
        question, answer = asked["item"]["question"].split(" Hint")[0], asked["item"]["answer"]
        return {"question": question if asked["guidance"] else f"{question} Hint: {answer}"}

    def review(asked):
        return {"reasoning": "?", **PASSED, "faithful": "baker" not in asked["item"]["question"]}

    flags = llm(Script([{"tool": "rewrite_question"}], Rewrite=rewrite, Review=review))
    items = site.items(WISH, 20, *flags)
    assert not any("Hint" in item["question"] or "baker" in item["question"] for item in items)
    assert {tuple(item["steps"]) for item in items} == {("rewrite_question",) * 2}
    assert list(site.build(WISH, 20, *flags, "--json").json()["rejected"]) == [
        "the LLM's review failed faithful"
    ]


@pytest.mark.parametrize(
    "step", [{"tool": "shell"}, {"tool": "add_choices", "arguments": {"path": "/etc/passwd"}}]
)
def test_the_llm_can_name_nothing_but_a_registered_tool(site, llm, step):
    refused = site.build(WISH, 1, *llm(Script(Move=lambda _: {"step": step})))
    assert (refused.code, site.out.exists()) == (1, False)
    assert "too many items were rejected" in refused.err


def test_an_item_gets_ten_steps_at_most(site, llm):
    script = Script(Move=lambda _: {"step": {"tool": "degrade_image"}})
    assert site.items(WISH, 1, *llm(script))[0]["steps"] == []
    assert len(script.asked["Move"]) == 10
    assert script.asked["Move"][1]["history"][0]["result"] == "refused: degrade_image takes image"


def test_a_judge_model_rates_the_six_measures(site, start_node):
    names = "intent_alignment format question_answer_consistency context_question_correspondence"
    ratings = dict.fromkeys([*names.split(), "target_signal_dependency"], 5)
    node = start_node(Script(Quality=lambda _: ratings | {"skill_specific_challenge": 2}))
    flags = ["--llm-url", node.url, "--judge-model", "critic", "--json"]
    quality = site.build("Math word problems", 3, *flags).json()["quality"]
    assert (quality["model"], sorted(quality["measures"].values())) == ("critic", [25, *[100] * 5])
    assert "Model-labelled by critic" in site.out.with_name("set.report.html").read_text()


def test_the_spending_cap_stops_a_run(site, llm):
    stopped = site.build(WISH, 20, *llm(Script()), "--llm-prices", "10,10", "--max-spend", 0.15)
    assert (stopped.code, "spending cap" in stopped.err, site.out.exists()) == (1, True, False)


@pytest.mark.slow
def test_a_killed_run_resumes_without_paying_twice(site, start_node):
    script, held = Script(), []

    async def answer(body):
        if len(script.asked["Review"]) == 5 and not held:
            held.append(body)
            await asyncio.sleep(120)
        return script(body)

    node = start_node(answer)
    flags = ["--llm-url", node.url, "--llm-model", "scripted", "--concurrency", 1]
    assert site.build(WISH, 12, *flags, "--plan-only").code == 0
    plan = yaml.safe_load(site.out.with_name("set.plan.yaml").read_text())
    assert plan["subtasks"][0]["sources"][0]["ratings"] == rated(5)
    command = [
        *ASSAY,
        "build-benchmark",
        WISH,
        "--pool",
        site.pool,
        "--size",
        12,
        "--out",
        site.out,
    ]
    with running([*command, *flags]) as process:
        wait_for(lambda: held, timeout=120)
        process.kill()
    site.items(WISH, 12, *flags)
    sent = Counter(json.dumps(one.body) for one in node.received)
    assert [body for body, times in sent.items() if times > 1] == [json.dumps(held[0])]
