import json
import subprocess

import numpy as np
import pytest
import soundfile
import yaml
from PIL import Image

from tests.support.components import TOOLS, program, require
from tests.support.gateway import model
from tests.support.node import last_text
from tests.support.processes import environment
from trainers.readers import read_questions


def test_text_items_get_choices_and_keep_their_keys(site):
    items = site.items("Arithmetic word problems, multiple choice with five options", 15)
    sources = site.sources()
    for item in items:
        assert (item["source"], item["answer"]) == ("first", sources[item["source_id"]]["answer"])
        assert len(set(item["choices"])) == 5
        assert item["steps"][0] == "add_choices count=5"
    ranks = {sorted(item["choices"], key=int).index(item["answer"]) for item in items}
    assert len(ranks) > 2
    assert len({item["choices"].index(item["answer"]) for item in items}) > 2


def test_images_are_degraded_and_named_so_as_to_give_nothing_away(site):
    items = site.items("Can it tell shapes apart in blurry or noisy pictures?", 10)
    for item, question in zip(items, read_questions(site.out), strict=True):
        source = site.sources()[item["source_id"]]
        before, after = (
            np.asarray(Image.open(p)) for p in (site.pool / source["file"], question.file)
        )
        assert (before != after).any()
        assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.8
        assert (item["answer"], item["licence"]) == (source["answer"], "CC0")
        assert item["answer"] not in item["file"]
    assert {item["steps"][0].split()[1] for item in items} == {"kind=blur", "kind=noise"}


def test_noise_is_added_at_the_stated_level(site):
    for item in site.items("noisy audio", 4):
        clean = soundfile.read(site.pool / site.sources()[item["source_id"]]["file"])[0]
        noise = soundfile.read(site.out.parent / item["file"])[0] - clean
        assert 10 * np.log10(clean.var() / noise.var()) == pytest.approx(10, abs=0.5)


@pytest.mark.slow
def test_text_is_spoken_and_whisper_hears_it_back(site, tmp_path):
    program("espeak-ng")
    [spoken] = site.items("Spoken math word problems", 1)
    assert spoken["transcript"] == site.sources()[spoken["source_id"]]["question"]
    assert not any(map(str.isdigit, spoken["question"]))

    site.pool, site.out = site.out.parent, tmp_path / "again" / "set.jsonl"
    [heard] = site.items("Transcripts of recordings", 1)
    assert (heard["modality"], heard["answer"]) == ("text", spoken["answer"])
    assert "how many" in heard["context"].lower()


def test_subtasks_share_the_size_and_one_makes_up_for_the_other(site):
    def sources(size):
        items = site.items("Math word problems and reading comprehension", size)
        return [sum(item["source"] == name for item in items) for name in ("first", "second")]

    assert (sources(12), sources(30)) == ([6, 6], [20, 10])


def test_a_topic_that_no_card_names_is_found_among_the_items(site):
    facts = {"Which planet is nearest the sun?": "Mercury", "Which planet has rings?": "Saturn"}
    facts |= {"Who painted the Night Watch?": "Rembrandt", "What is brie made from?": "milk"}
    site.replace("misc", [{"id": a, "question": q, "answer": a} for q, a in facts.items()])
    items = site.items("planets of the solar system", 2)
    assert {item["answer"] for item in items} == {"Mercury", "Saturn"}


@pytest.mark.parametrize(
    ("requirement", "size", "message"),
    [
        ("Rust programming with async lifetimes", 3, "nothing in the pool fits"),
        ("Photos of dogs and cats", 3, "nothing in the pool fits"),
        ("Reading comprehension", 20, "20 items are asked for, and only 10 fit"),
        ("Reading comprehension", 999, "the whole pool has 54"),
        ("a test", 3, "does not say what to test"),
    ],
)
def test_an_impossible_request_gets_a_diagnosis_and_no_file(site, requirement, size, message):
    refused = site.build(requirement, size)
    assert (refused.code, message in refused.err, site.out.exists()) == (1, True, False)


def test_faulty_sources_are_replaced_until_none_is_left(site):
    rows = [row for row in site.sources().values() if row["id"].startswith("sum")][:10]
    rows[0]["question"] += f" The answer is {rows[0]['answer']}."
    rows[1]["choices"] = ["1", "2"]
    rows[2] |= {"question": rows[3]["question"].replace("?", " now?"), "answer": rows[3]["answer"]}
    rows[4]["choices"] = [rows[4]["answer"], "7", "7.", "9"]
    site.replace("first", rows)
    items = {item["source_id"]: item for item in site.items("Math word problems", 7)}
    assert not items.keys() & {"sum-0", "sum-1"}
    assert len(items["sum-4"]["choices"]) == 3

    before = site.out.read_bytes()
    refused = site.build("Math word problems", 8)
    assert (refused.code, site.out.read_bytes()) == (1, before)
    for cause in ("given away", "not an option", "near-duplicate"):
        assert cause in refused.err


def test_edited_cards_and_plans_are_followed(site):
    wish = "Geography of world exhibitions"
    cards_path, plan_path = (site.out.with_name(f"set.{name}.yaml") for name in ("cards", "plan"))
    site.build("Math word problems", 4, "--plan-only")
    cards = yaml.safe_load(cards_path.read_text())
    cards["cards"]["second"] = {"description": wish, "licence": "MIT"}
    cards_path.write_text(yaml.safe_dump(cards))
    assert site.build(wish, 4, "--plan-only").out.strip() == str(plan_path)
    assert not site.out.exists()

    plan = yaml.safe_load(plan_path.read_text())
    steps = plan["subtasks"][0]["sources"][0]["steps"]
    steps.append({"tool": "add_choices", "arguments": {"count": 3}})
    plan_path.write_text(yaml.safe_dump(plan))
    items = site.items(wish, 4)
    assert {(item["licence"], len(item["choices"])) for item in items} == {("MIT", 3)}

    steps.append({"tool": "os.system"})
    plan_path.write_text(yaml.safe_dump(plan))
    assert "a tool is one of" in site.build(wish, 4).err


@pytest.mark.slow
def test_the_report_shows_what_models_make_of_the_set(site, start_node, tmp_path, request):
    markup = "<img src=x onerror=alert(1)>"
    rows = [row for row in site.sources().values() if "context" in row]
    site.replace("second", [row | {"question": f"{row['question']} {markup}"} for row in rows])
    reader = start_node(
        lambda body: last_text(body).partition("held in ")[2].split(",")[0] or "Eh?"
    )
    models = {"reader": model(("a", reader)), "guesser": model(("b", start_node()))}
    (tmp_path / "assay.yaml").write_text(yaml.safe_dump({"models": models}))
    flags = ["--config", tmp_path / "assay.yaml", "--json"]
    summary = site.build("Reading comprehension", 8, *flags).json()
    figures = [[one[key] for key in ("model", "score", "beats_next")] for one in summary["models"]]
    assert figures == [["reader", 1, True], ["guesser", 0, False]]
    assert (summary["models"][0]["without_evidence"], summary["quality"]) == (0, None)
    assert summary["mode"].startswith("no LLM")

    # Asked for only now, since its event loop would be in the way of the build's.
    page = request.getfixturevalue("page")
    page.goto(site.out.with_name("set.report.html").as_uri())
    assert page.locator(".card").count() == 8
    assert markup in page.locator(".card").first.inner_text()


@pytest.mark.slow
def test_lm_evaluation_harness_runs_the_export(site, tmp_path):
    harness = TOOLS / "lm-eval/bin/lm_eval"
    require(harness.exists(), "lm-evaluation-harness")
    rows = [row for row in site.sources().values() if "context" in row]
    site.replace("second", [row | {"question": "{{ 7 * 7 }} " + row["question"]} for row in rows])
    wish = "Multiple-choice math word problems; reading comprehension"
    site.items(wish, 6, "--lm-eval", tmp_path / "tasks")
    flags = ["--include_path", tmp_path / "tasks", "--output_path", tmp_path / "runs"]
    offline = environment(HF_HUB_OFFLINE=1, HF_HOME=tmp_path / "hub", PYTHONPATH="")
    command = [harness, "--model", "dummy", "--tasks", "assay_set", "--log_samples", *flags]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads(next(tmp_path.glob("runs/*/results*.json")).read_text())
    counts = {name: one["effective"] for name, one in results["n-samples"].items()}
    assert counts == {"assay_set_choice": 3, "assay_set_open": 3}
    sample = next(tmp_path.glob("runs/*/samples_assay_set_open*")).read_text().splitlines()[0]
    assert "{{ 7 * 7 }}" in json.loads(sample)["arguments"]["gen_args_0"]["arg_0"]
