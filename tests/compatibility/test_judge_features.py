"""A judge reads its features by name, whatever others there are and in whichever order."""

import json

import numpy as np
import pytest

from gateway_plugin.artifacts.artifact import JUDGE, checksum
from gateway_plugin.artifacts.store import Store
from gateway_plugin.judging import cascade, features
from gateway_plugin.judging.feature_models import FORMAT_1_FEATURES, as_columns
from gateway_plugin.judging.lexicon import Lexicon
from gateway_plugin.judging.views import Query
from tests.compatibility import readings


def test_each_name_measures_what_its_column_held(samples, expected):
    lexicon, rows = Store().load(JUDGE, Lexicon.load), readings.read_lines("answers.jsonl")
    measured = [features.measure(Query(row["query"]), row["output"], lexicon) for row in rows]
    columns = as_columns(measured, FORMAT_1_FEATURES.split())
    np.testing.assert_allclose(columns, expected("features"), atol=1e-4)


def test_an_old_judge_scores_the_same_after_features_are_added_and_reordered(
    samples, assay, monkeypatch
):
    def rearranged(*arguments):
        return {"new": 1e3} | dict(reversed(features.measure(*arguments).items()))

    before = assay("score", "answers.jsonl").lines()
    monkeypatch.setattr(cascade, "measure", rearranged)
    assert assay("score", "answers.jsonl").lines() == before


@pytest.fixture
def with_names(samples):
    def add(names):
        [folder] = (samples / "home/artifacts/judge").iterdir()
        (folder / "features.json").write_text(json.dumps(names), "utf-8")
        manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
        manifest["checksums"]["features.json"] = checksum(folder / "features.json")
        (folder / "manifest.json").write_text(json.dumps(manifest), "utf-8")

    return add


def test_a_judge_that_lists_its_features_is_read_by_that_list(assay, with_names):
    before = assay("score", "answers.jsonl").lines()
    with_names(FORMAT_1_FEATURES.split())
    assert assay("score", "answers.jsonl").lines() == before
    with_names(FORMAT_1_FEATURES.split()[::-1])
    assert assay("score", "answers.jsonl").lines() != before


def test_a_judge_that_needs_a_later_feature_is_refused(assay, with_names):
    with_names([*FORMAT_1_FEATURES.split()[:-1], "rhymes"])
    outcome = assay("score", "answers.jsonl")
    assert outcome.code == 1
    assert "reads the feature 'rhymes': upgrade Assay" in outcome.err
