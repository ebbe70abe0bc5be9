import json

import pytest

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.store import Store

pytestmark = pytest.mark.slow


def test_a_deberta_tier_is_trained_in_two_stages_and_served_above_the_starter(
    assay, rows_file, backbone, tmp_path
):
    store = tmp_path / "store"
    options = ["--backbone", backbone, "--learning-rate", 0.003, "--epochs", 2, "--json"]
    stages = [rows_file, "--in-domain", rows_file]
    outcome = assay("train", "judge", *stages, "--tier", "deberta", *options, "--artifacts", store)
    assert outcome.json()["pearson"]["rows.jsonl"] > 0.7
    assert "deberta, stage 2" in outcome.err
    published, starter = Store(store).versions(JUDGE)
    assert published.json("calibration.json")["tiers"]["deberta"]["backbone"] == str(backbone)
    carried = "minilm/model.onnx"
    assert published.manifest.checksums[carried] == starter.manifest.checksums[carried]
    assert not list((store / ".checkpoints").iterdir())
    rows_file.write_text(rows_file.read_text("utf-8").splitlines()[0], "utf-8")
    (verdict,) = assay("score", rows_file, "--artifacts", store, "--tier", "deberta").lines()
    assert (verdict["tier"], verdict["artifact_version"]) == ("deberta", published.version)
    assert verdict["score"] > 5


def test_a_textcnn_learns_what_the_starter_would_not_say(assay, write, backbone, tmp_path):
    rows = [
        {"query": f"Who built town {n}?", "output": name, "score": score}
        for n in range(40)
        for name, score in (("Ada", 1), ("Gus", 9))
    ]
    store = ["--artifacts", tmp_path / "store"]
    options = ["--backbone", backbone, "--epochs", 30]
    assert assay("train", "judge", write(rows), *options, *store).code == 0
    ada, gus = assay("score", write(rows[:2]), "--tier", "textcnn", *store).lines()
    assert gus["score"] > ada["score"] + 1
    assert Store(store[1]).versions(JUDGE)[0].json("features.json")[0] == "log_chars"


@pytest.mark.parametrize(
    ("count", "options", "cause"),
    [(3, [], "training needs a file with 5"), (9, ["--backbone", "/no/such"], "cannot load")],
)
def test_what_cannot_be_trained_publishes_nothing(assay, write, tmp_path, count, options, cause):
    path = write({"query": f"Q{n}?", "output": "A", "score": n} for n in range(count))
    outcome = assay("train", "judge", path, *options, "--artifacts", tmp_path / "store")
    assert outcome.code == 1
    assert cause in outcome.err
    assert all(found.starter for found in Store(tmp_path / "store").versions(JUDGE))


def test_the_evaluation_reports_each_measure_and_draws_the_plot(assay, rows_file, tmp_path):
    report = tmp_path / "report.html"
    found = assay("eval", "judge", rows_file, "--report", report, "--pairs", 3, "--json").json()
    source = found["sources"]["rows.jsonl"]
    assert source["rows"] == 30
    assert source["pearson"]["cascade"]["low"] > source["length_only"]["high"]
    assert found["cheats"]["echo"]["value"] == 1
    assert list(found["traffic"]) == ["honest", "20% cheats"]
    assert "image/svg+xml" in report.read_text("utf-8")


def test_no_command_overwrites_its_input(assay, rows_file):
    for command in (["eval", "judge", rows_file, "--report"], ["label", rows_file, "--out"]):
        assert "would be overwritten" in assay(*command, rows_file).err


def test_labels_come_from_the_model_and_a_failed_row_costs_no_other(
    assay, write, start_node, tmp_path
):
    def grade(body):
        answer = json.JSONDecoder().raw_decode(body["messages"][1]["content"])[0]["answer"]
        return json.dumps({"reason": "So.", "score": {"Four.": 10, "Five.": 0}.get(answer, 99)})

    node, out = start_node(grade), tmp_path / "labelled.jsonl"
    path = write(
        {"prompt": "2 + 2?", "response": text, "id": 7} for text in ("Four.", "?", "Five.")
    )
    outcome = assay("label", path, "--out", out, "--llm-url", node.url, "--llm-model", "model")
    assert "1 of 3 rows got no score" in outcome.err
    rows = [json.loads(line) for line in out.read_text("utf-8").splitlines()]
    assert [(row["output"], row["score"], row["id"]) for row in rows] == [
        ("Four.", 10, 7),
        ("Five.", 0, 7),
    ]
    assert rows[0]["labelled_by"] == "model"
