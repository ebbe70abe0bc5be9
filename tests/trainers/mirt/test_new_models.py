import json

import numpy as np
import pytest

from tests.support.planted import plant

NEW = range(80, 140)


@pytest.fixture
def truth(assay, tmp_path):
    truth = plant(140, 400, 2)
    file = truth.write(tmp_path / "scores.jsonl", range(80), prompt=lambda item: f"Why {item}?")
    assert assay("train", "mirt", file, "--dimensions", 2).code == 0
    return truth


def width(estimate):
    return estimate["high"] - estimate["low"]


def test_intervals_from_a_few_answers_cover_the_full_scores(assay, truth, tmp_path):
    file = truth.write(tmp_path / "new.jsonl", NEW, range(30))
    placed = assay("place", file, "--json").json()["models"]
    assert {one["answers"] for one in placed} == {30}
    scores = [one["benchmarks"]["bench1"] for one in placed]
    full = truth.scores[1::2, NEW].mean(axis=0)
    covered = [one["low"] <= real <= one["high"] for one, real in zip(scores, full, strict=True)]
    assert np.mean(covered) > 0.85
    assert np.mean(list(map(width, scores))) < 0.4


def test_the_suggested_items_narrow_the_intervals_fastest(assay, truth, tmp_path):
    def placed(items):
        files = [truth.write(tmp_path / "new.jsonl", [100], items)] if items else []
        return assay("place", *files, "--next", 4, "--json").json()["models"][0]

    asked = []
    for _ in range(5):
        asked += [int(item["id"][1:]) for item in placed(asked)["next_items"]]
    assert len(set(asked)) == 20
    adaptive, plain = placed(asked)["abilities"], placed(range(20))["abilities"]
    assert all(width(adaptive[name]) < 0.85 * width(plain[name]) for name in plain)


def test_answers_with_no_ids_are_matched_by_prompt(assay, truth, tmp_path):
    file = tmp_path / "new.jsonl"
    rows = [{"prompt": f"Why {item}?", "scores": {"new": 1}} for item in (1, 3, 5, 999)]
    file.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    run = assay("place", file, "--json")
    [placed] = run.json()["models"]
    assert placed["answers"] == 3 and "left out 1 items" in run.err
    assert placed["benchmarks"]["bench1"]["value"] > placed["benchmarks"]["bench0"]["value"]

    file.write_text(json.dumps(rows[-1]), encoding="utf-8")
    assert "is in the fit" in assay("place", file).err
