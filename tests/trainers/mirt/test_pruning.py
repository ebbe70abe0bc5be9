import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from tests.support.planted import plant
from trainers.mirt.bank import BankItem, ItemBank
from trainers.mirt.fitting import fit_mirt
from trainers.mirt.pruning import prune_bank
from trainers.readers import read_questions


def bank_of(scores, dimensions, benchmark):
    items = tuple(BankItem(f"q{item}", benchmark(item)) for item in range(len(scores)))
    models = tuple(f"m{model}" for model in range(scores.shape[1]))
    return ItemBank(items, models, scores, fit_mirt(scores, dimensions))


def test_a_tenth_ranks_unseen_models_better_than_a_random_tenth():
    fitted, unseen = np.split(plant(400, 1200, 2).scores, [100], axis=1)
    fitted[:20], fitted[20:40] = 1, 1 - fitted[20:40]
    kept = prune_bank(bank_of(fitted, 2, lambda item: str(item % 2)), 120, np.ones(1200, bool))

    def agreement(rows):
        return spearmanr(unseen.mean(axis=0), unseen[rows].mean(axis=0))[0]

    rng = np.random.default_rng(0)
    assert agreement(kept) > max(0.97, *(agreement(rng.choice(1200, 120, False)) for _ in range(9)))
    assert kept.min() >= 40


@pytest.fixture(scope="module")
def uneven():
    scores = plant(12, 100).scores
    scores[:2] = 1
    return bank_of(scores, 1, lambda item: "tiny" if item < 2 else "ab"[item >= 20])


@given(st.integers(3, 100))
def test_each_benchmark_keeps_its_share_of_any_count(uneven, count):
    kept = prune_bank(uneven, count, np.ones(100, bool))
    assert len(set(kept)) == count
    for rows in uneven.benchmarks.values():
        share = np.isin(rows, kept).sum()
        assert share >= 1 and abs(share - count * len(rows) / 100) < 2


@pytest.fixture
def questions(assay, tmp_path):
    assert assay("train", "mirt", plant(20, 60, 2).write(tmp_path / "scores.jsonl")).code == 0
    path = tmp_path / "questions.csv"
    rows = (f"q{item},What is {item} plus 1?,{item + 1},number" for item in range(10, 70))
    path.write_text("\n".join(["id,ask,Answer,grader", *rows]), encoding="utf-8")
    return path


def test_the_kept_questions_keep_their_columns(assay, questions, tmp_path):
    out = tmp_path / "short.jsonl"
    run = assay("prune", questions, "--column", "question=ask", "--keep", "20%", "--out", out)
    assert "50 of 60 items" in run.err
    kept = read_questions(out)
    assert Counter(one.task for one in kept) == {"bench0": 5, "bench1": 5}
    for one in kept:
        item = int(one.id[1:])
        assert (one.question, one.answers) == (f"What is {item} plus 1?", (str(item + 1),))
        assert one.row.text("grader") == "number"


def test_with_no_questions_it_lists_the_items(assay, questions, tmp_path):
    out = tmp_path / "short.jsonl"
    summary = assay("prune", "--keep", 8, "--out", out, "--json").json()
    assert [one["kept"] for one in summary["benchmarks"]] == [4, 4]
    lines = out.read_text(encoding="utf-8").splitlines()
    assert [set(json.loads(line)) for line in lines] == [{"id", "task"}] * 8


@pytest.mark.parametrize("keep", ["0", "1", "150%", "-3", "nan", "some"])
def test_a_bad_amount_is_refused(assay, questions, tmp_path, keep):
    run = assay("prune", "--keep", keep, "--out", tmp_path / "short.jsonl")
    assert run.code == 1 and "keep" in run.err


@pytest.mark.parametrize(
    ("row", "out", "message"),
    [
        ({"id": "q1"}, "asked.jsonl", "would be overwritten"),
        ({"id": "other"}, "short.jsonl", "no question has the id"),
        ({"id": "q1", "file": "cat.png"}, "elsewhere/short.jsonl", "names files beside it"),
        ({"id": "q1"}, "short.csv", "ends in .jsonl"),
    ],
)
def test_nothing_is_written_that_could_not_be_used(assay, questions, tmp_path, row, out, message):
    file, line = tmp_path / "asked.jsonl", json.dumps({"question": "Why?", **row})
    file.write_text(line, encoding="utf-8")
    assert message in assay("prune", file, "--out", tmp_path / out).err
    assert file.read_text(encoding="utf-8") == line
