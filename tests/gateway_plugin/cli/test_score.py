import json

import pytest

ASKED = {"query": "Which planet is nearest to the Sun?", "output": "Mercury"}


@pytest.fixture
def write(tmp_path):
    def lines(*rows):
        path = tmp_path / "rows.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return path

    return lines


def test_each_line_gets_a_verdict_in_order(assay, write):
    rows = [
        ASKED | {"peers": ["It is Mercury.", {"output": "mercury", "trust": 0.9}]},
        ASKED | {"peers": ["Venus", "Venus"]},
        ASKED | {"output": None},
    ]
    agreed, alone, empty = assay("score", write(*rows)).lines()
    assert agreed["score"] > alone["score"] > empty["score"] == 0
    assert agreed["tier"] in ("textcnn", "minilm")


def test_a_reference_is_read_only_when_asked_for(assay, write):
    path = write(ASKED | {"reference": "Mercury"})
    assert "reference" not in assay("score", path).lines()[0]["dimensions"]
    assert assay("score", path, "--use-reference").lines()[0]["dimensions"]["reference"] > 7


def test_one_tier_can_be_asked_for(assay, write):
    assert assay("score", write(ASKED), "--tier", "textcnn").lines()[0]["tier"] == "textcnn"
    refused = assay("score", write(ASKED), "--tier", "deberta")
    assert refused.code == 1
    assert "not published" in refused.err


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"query": "Why?"}, "`output` is missing"),
        (ASKED | {"query": 3}, "`query` must be text"),
        (ASKED | {"peers": "Venus"}, "`peers` must be a list"),
        (ASKED | {"peers": [{"output": "Venus", "trust": 2}]}, "`trust` must be a number"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_printed(assay, write, row, cause):
    outcome = assay("score", write(ASKED, row))
    assert (outcome.code, outcome.out) == (1, "")
    assert f"rows.jsonl:2: {cause}" in outcome.err
