import json
import re
import shutil
from dataclasses import replace

import grpc
import pytest
from aiohttp import web

from assay.v1 import profile_pb2, profile_pb2_grpc
from gateway_plugin.artifacts.artifact import SAE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli import main
from gateway_plugin.profiles.gaps import KnownGaps
from tests.support.processes import wait_for
from tests.support.topics import TOPICS, prompts, rows, topic_of, write_rows
from trainers.sae.artifact import SaeArtifact

pytestmark = pytest.mark.slow

HOSTILE = '🙂🙂 </script><img src=x onerror="alert(1)"> jury verdict court witness appeal'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The default model, trained as a new user would, on a file with no tasks."""
    folder = tmp_path_factory.mktemp("sae")
    scores = write_rows(folder / "scores.jsonl", rows())
    with pytest.raises(SystemExit) as ended:
        main(["train", "sae", str(scores), "--artifacts", str(folder / "store")])
    assert not ended.value.code
    return folder


@pytest.fixture
def store(folder, tmp_path):
    return shutil.copytree(folder / "store", tmp_path / "store")


@pytest.fixture
def gaps(assay, folder, store, tmp_path):
    def run(*options, lines=None):
        file = write_rows(tmp_path / "suite.jsonl", lines) if lines else folder / "scores.jsonl"
        return assay("gaps", file, "--artifacts", store, *options)

    return run


@pytest.fixture
def traffic(tmp_path):
    def write(*topics):
        asked = [prompt for topic in topics for prompt in prompts(topic, 30, seed=1)]
        requests = [{"messages": [{"role": "user", "content": prompt}]} for prompt in asked]
        return write_rows(tmp_path / "traffic.jsonl", requests)

    return write


def names(label, topic):
    return bool(set(re.findall(r"\w+", label)) & set(TOPICS[topic].split()))


def test_training_reports_reconstruction_and_sparsity(store):
    metrics = Store(store).versions(SAE)[0].manifest.metrics
    assert metrics["explained_variance"] > 0.4
    assert metrics["active_per_token"] == pytest.approx(4, abs=0.1)
    assert metrics["dead_concepts"] == 0


@pytest.mark.parametrize("tasks", [False, True])
def test_a_planted_weakness_tops_the_gaps(gaps, tasks):
    found = gaps("--model", "weak", "--json", lines=rows(tasks=tasks)).json()["model_gaps"]
    assert len(found) >= 3
    for gap in found[:3]:
        assert set(map(topic_of, gap["examples"])) == {"law"}
        assert names(gap["label"], "law")
        assert gap["low"] <= gap["score"] < gap["high"] < gap["expected"]


@pytest.mark.parametrize("model", ["steady", "coin"])
def test_random_scores_yield_no_gaps(gaps, model):
    assert gaps("--model", model, "--json").json()["model_gaps"] == []


def test_the_baseline_allows_for_a_hard_benchmark_or_hard_items(gaps):
    def count(baseline, lines):
        options = "--model", "weak", "--baseline", baseline, "--json"
        return len(gaps(*options, lines=lines).json()["model_gaps"])

    alone = rows(tasks=True)
    shared = [
        row | {"scores": dict.fromkeys(["weak", "b"], row["scores"]["weak"])} for row in alone
    ]
    assert count("benchmark", alone) == count("peers", shared) == 0
    assert count("peers", alone) > 0


def test_two_models_are_compared_from_either_side(gaps):
    weak = gaps("--model", "weak", "--compare", "steady", "--json").json()["comparison"]
    steady = gaps("--model", "steady", "--compare", "weak", "--json").json()["comparison"]
    behind, ahead = weak["behind"][0], steady["ahead"][0]
    assert names(behind["label"], "law")
    assert behind["high"] < weak["lead"] == -steady["lead"] < 0
    assert (ahead["concept"], ahead["low"]) == (behind["concept"], -behind["high"])


def test_a_topic_removed_from_the_suite_is_missing(gaps):
    assert gaps("--json").json()["suite"]["missing"] == []
    report = gaps("--json", lines=rows(["cooking", "astronomy", "law"], tasks=True)).json()

    def labels(numbers):
        return [report["concepts"][number]["label"] for number in numbers]

    missing = labels(report["suite"]["missing"])
    assert len(missing) >= 3
    assert all(names(label, "music") for label in missing[:3])
    law = report["benchmarks"][2]
    assert names(labels(law["over_represented"])[0], "law")
    assert any(names(label, "cooking") for label in labels(law["missing"]))
    assert report["overlap"][0][0] == 1 > 0.5 > report["overlap"][0][1]


def test_traffic_on_a_topic_that_the_dictionary_never_saw_becomes_a_requirement(gaps, traffic):
    outcome = gaps("--traffic", traffic("sailing", "law"), "--requirement")
    lines = outcome.out.splitlines()
    assert lines
    assert all(line.startswith("Questions about ") and names(line, "sailing") for line in lines)
    assert not names(outcome.out, "law")


def test_traffic_that_crowds_onto_a_covered_topic_needs_nothing(gaps, traffic):
    outcome = gaps("--traffic", traffic("law"), "--requirement")
    assert (outcome.code, outcome.out) == (0, "")
    assert "no requirement" in outcome.err


def oracle(body):
    data = json.loads(body["messages"][0]["content"].split("\n")[3])
    if "words" in data:
        topic = max(TOPICS, key=lambda topic: sum(names(word, topic) for word in data["words"]))
        return json.dumps({"label": f"all of {topic}"})
    if "missing" in data:
        return json.dumps({"in_scope": list(data["missing"])[:1]})
    # The first reply invents a concept, and must be asked again.
    listed = list(data) if len(body["messages"]) > 1 else [999]
    return json.dumps({"themes": [{"name": "Legal matters", "concepts": listed}]})


def test_an_llm_labels_groups_and_judges_scope(gaps, start_node, store, traffic):
    node = start_node(oracle)
    options = "--model", "weak", "--llm-url", node.url, "--llm-model", "m", "--publish"
    live = traffic("sailing")

    report = gaps(*options, "--traffic", live, "--json", lines=rows(tasks=True)).json()

    assert report["model_gaps"][0]["label"] == "all of law"
    assert report["themes"] == [
        {"name": "Legal matters", "concepts": [gap["concept"] for gap in report["model_gaps"]]}
    ]
    assert all(one["in_scope"] == one["missing"][:1] != [] for one in report["benchmarks"])
    assert report["traffic"]["requirement"].startswith("Questions about all of sailing (")
    served = Store(store).load(SAE, KnownGaps.load)
    assert served.version == report["artifact_version"]
    assert served.by_model["weak"][0].label == "all of law"


def test_a_failing_llm_leaves_the_word_labels(gaps, start_node):
    node = start_node(lambda _: web.Response(status=400, text="no such model"))
    outcome = gaps("--model", "weak", "--llm-url", node.url, "--llm-model", "m", "--json")
    assert names(outcome.json()["model_gaps"][0]["label"], "law")
    assert "calls failed" in outcome.err


def test_the_gateway_hot_loads_gaps_and_tells_which_a_prompt_touches(gaps, start_gateway, store):
    expected = gaps("--model", "weak", "--json").json()["model_gaps"]
    gateway = start_gateway()
    assert gateway.request("/v1/profile", {}).status == 404

    def serve(sae):
        version = sae.publish(Store(gateway.artifacts)).version
        wait_for(lambda: gateway.request("/v1/profile", {}).json().get("sae_version") == version)

    def profile(prompt):
        with grpc.insecure_channel(gateway.address) as channel:
            request = profile_pb2.ProfileRequest(models=["weak"], prompt=prompt)
            return profile_pb2_grpc.ProfileServiceStub(channel).Profile(request).models[0].gaps

    serve(sae := Store(store).load(SAE, SaeArtifact.load))
    assert [(gap.label, gap.score) for gap in profile("")] == [
        (gap["label"], gap["score"]) for gap in expected
    ]
    touched = [gap.label for gap in profile("Explain jury and verdict with appeal") if gap.touched]
    assert touched
    assert all(names(label, "law") for label in touched)
    for other in ("", " ", "Explain flour and butter with yeast"):
        assert not any(gap.touched for gap in profile(other))

    serve(replace(sae, onnx=None))
    assert len(profile("")) == len(expected)
    with pytest.raises(grpc.RpcError, match="no ONNX encoder"):
        profile("jury")


def test_the_tables_lead_with_the_gaps(gaps):
    text = gaps("--model", "weak", "--compare", "steady").out
    assert text.startswith("Gaps of weak: ")
    assert names(text.splitlines()[3], "law")
    assert "Worse than usual against steady" in text


def test_the_explorer_searches_sorts_and_marks_tokens(gaps, page, tmp_path):
    path, lines = tmp_path / "gaps.html", rows(tasks=True)
    outcome = gaps("--model", "weak", "--compare", "steady", "--html", path, lines=lines)
    assert outcome.code == 0, outcome.err
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    listed = page.locator("#concepts tbody tr:visible")
    assert listed.count() == 32
    assert names(page.inner_text("#detail h3"), "law")
    assert names(" ".join(page.locator("#detail mark").all_inner_texts()), "law")
    assert page.locator("#coverage div, #performance div").count() == 40
    assert page.locator("img[alt^=Overlap]").evaluate("image => image.naturalWidth") > 0

    page.click("#concepts th:text('Coverage')")
    covered = list(map(float, listed.locator("td:nth-child(3)").all_inner_texts()))
    assert covered == sorted(covered)

    page.select_option("#view", label="cooking (75 items)")
    page.fill("#search", "violin MISSING")
    assert 0 < listed.count() < 32
    listed.first.click()
    assert names(page.inner_text("#detail"), "music")
    assert not [url for url in requests if url.startswith("http")]


def test_the_explorer_shows_a_prompt_as_text(gaps, page, tmp_path):
    path = tmp_path / "gaps.html"
    assert gaps("--html", path, lines=[{"id": "<b>x", "prompt": HOSTILE}]).code == 0
    page.goto(path.as_uri())
    page.fill("#search", "jury")
    page.locator("#concepts tbody tr:visible", has_not_text="missing").first.click()
    assert page.inner_text("#detail .example") == HOSTILE
    assert page.inner_text("#detail b") == "<b>x"
    assert set(page.locator("#detail mark").all_inner_texts()) & set(HOSTILE.split()[-5:])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gaps FILE --model waek", "no scores for 'waek', only for"),
        ("gaps FILE --model weak", "run `assay train sae` first"),
        ("gaps FILE --compare weak", "--compare takes"),
        ("gaps FILE --requirement", "goes with --traffic"),
        ("gaps FILE --fdr nan", "between 0 and 1"),
        ("gaps FILE --html FILE", "would be overwritten"),
        ("train sae FILE", "20 prompts or more, not 8"),
        ("train sae FILE --labels FILE", "--saelens"),
        ("train sae FILE --concepts 4 --top-k 5", "more than --concepts"),
    ],
)
def test_mistakes_are_named(assay, tmp_path, arguments, cause):
    file = write_rows(tmp_path / "scores.jsonl", rows(each=2))
    outcome = assay(*(file if word == "FILE" else word for word in arguments.split()))
    assert (outcome.code, outcome.out) == (1, "")
    assert cause in outcome.err
