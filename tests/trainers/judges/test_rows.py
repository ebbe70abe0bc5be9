import pytest

from gateway_plugin.errors import InvalidInput
from trainers.judges.rows import Split, hold_out_together, of_split, read_judged


def test_ultrafeedback_gives_a_row_for_each_rated_completion(write):
    aspects = {"honesty": {"Rating": "5"}, "helpfulness": [{"Rating": "3"}], "x": {"Rating": "N/A"}}
    completions = [
        {"response": "Blue.", "annotations": aspects, "overall_score": 1.0},
        {"response": "Green.", "annotations": {}, "overall_score": 10.0},
        {"response": "Unrated."},
    ]
    rows = read_judged([write([{"instruction": "Name a colour.", "completions": completions}])])
    assert [(row.output, row.score) for row in rows] == [("Blue.", 0.75), ("Green.", 1.0)]


def test_helpsteer_is_scored_by_helpfulness(write):
    (row,) = read_judged([write([{"prompt": "Hi?", "response": "Hello.", "helpfulness": 3}])])
    assert (row.query, row.output, row.score) == ("Hi?", "Hello.", 0.75)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"score": 11}, "runs from 0 to 10"),
        ({"score": None}, "score is empty"),
        ({"weight": 0}, "weight must be above 0"),
        ({"completions": ["text"]}, "UltraFeedback"),
    ],
)
def test_a_bad_row_is_named_by_line(write, change, cause):
    good = {"query": "Hi?", "output": "Hello.", "score": 5}
    with pytest.raises(InvalidInput, match=rf"rows.jsonl:2: .*{cause}"):
        read_judged([write([good, good | change])])


def test_no_group_is_in_two_parts_across_files_or_stages(write):
    def file(name, groups):
        rows = [{"query": f"Q{n}", "output": "A", "score": 5, "group": n // 2} for n in groups]
        return write(rows, name)

    large, small = file("large.jsonl", range(200)), file("small.jsonl", range(0, 200, 7))
    rows = read_judged([large, small])
    assert len({(row.group, row.split) for row in rows}) == 100
    assert {row.split for row in rows} == set(Split)
    first, second = hold_out_together([read_judged([large]), read_judged([small])])
    trained = {row.group for row in of_split(first, Split.TRAIN)}
    assert not trained & {row.group for row in second if row.split is not Split.TRAIN}
