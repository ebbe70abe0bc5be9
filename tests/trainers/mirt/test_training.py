import numpy as np
import pytest

from tests.support.planted import plant


def write_csv(path, header, rows):
    lines = [header, *rows]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines), encoding="utf-8")
    return path


def test_every_layout_gives_the_same_items_in_input_order(assay, tmp_path):
    truth = plant(30, 40, 2)
    ids, models = [f"q{n}" for n in range(40)], [f"m{n}" for n in range(30)]
    by_model = ([name, *row] for name, row in zip(models, truth.scores.T, strict=True))
    by_item = ([name, *row] for name, row in zip(ids, truth.scores, strict=True))
    files = [
        truth.write(tmp_path / "nested.jsonl"),
        write_csv(tmp_path / "nameless.csv", ids, truth.scores.T),
        write_csv(tmp_path / "models.csv", ["model", *ids], by_model),
        write_csv(tmp_path / "items.csv", ["item_id", *models], by_item),
    ]
    flags = ["--dimensions", 2, "--artifacts", tmp_path / "store", "--json"]
    found = [
        [(item["id"], *item["discrimination"], item["intercept"]) for item in fit["items"]]
        for fit in (assay("train", "mirt", file, *flags).json() for file in files)
    ]
    assert [item[0] for item in found[0]] == ids
    assert all(other == found[0] for other in found)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_cross_validation_finds_the_number_of_dimensions(assay, tmp_path, dimensions):
    file = plant(50, 450, dimensions).write(tmp_path / "scores.jsonl")
    fit = assay("train", "mirt", file, "--json").json()
    assert fit["dimensions"] == dimensions
    assert min(fit["stability"]) > 0.98
    losses = {name: quality["log_loss"] for name, quality in fit["held_out"].items()}
    assert losses[f"mirt_{dimensions}"] < losses["benchmark_mean"] - 0.03


def test_constant_items_and_models_are_reported(assay, tmp_path):
    truth = plant(20, 100)
    truth.scores[:, 4] = 1
    truth.scores[7] = 1
    truth.scores[9] = np.nan
    run = assay("train", "mirt", truth.write(tmp_path / "s.jsonl"), "--dimensions", 1, "--json")
    items, models = run.json()["items"], run.json()["models"]
    assert items[7]["constant"] and items[7]["intercept"] > 2
    assert items[9]["constant"] and items[9]["answers"] == 0
    assert [model["model"] for model in models if model["constant"]] == ["m4"]
    assert "'q7'" in run.err and "'m4'" in run.err


@pytest.mark.filterwarnings("error")
def test_the_smallest_file_goes_through_every_command(assay, tmp_path):
    file = write_csv(tmp_path / "tiny.csv", ["model", "q1"], [["a", 1], ["b", 0]])
    assert "ability_1" in assay("train", "mirt", file).out
    assert "n/a" in assay("audit", "--out", tmp_path / "report").out
    assert assay("prune", "--out", tmp_path / "kept.jsonl").code == 0
    assert "b (1 answers)" in assay("place", file).out


@pytest.mark.parametrize(
    ("header", "rows", "flags", "message"),
    [
        (["model", "q1", "q2"], [["a", 1, 0]], [], "no item tells the models apart"),
        (["model", "q1", "q2"], [["a", 1, 0], ["b", 0, 1]], ["--dimensions", 2], "no more than"),
        (["prompt", "model_a", "model_b", "winner"], [["Hi", "a", "b", "tie"]], [], "battles"),
    ],
)
def test_results_that_cannot_be_fitted_are_refused(assay, tmp_path, header, rows, flags, message):
    run = assay("train", "mirt", write_csv(tmp_path / "bad.csv", header, rows), *flags)
    assert run.code == 1 and message in run.err
    assert "run `assay train mirt` first" in assay("place").err
