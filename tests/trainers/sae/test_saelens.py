import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.components import ROOT, TOOLS, require
from tests.support.topics import rows, save_model, write_rows
from trainers.sae.saelens import read_saelens

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    require((TOOLS / "sae-lens" / "installed").exists(), "sae-lens")
    folder = tmp_path_factory.mktemp("saelens")
    script = ROOT / "tests" / "support" / "saelens_writer.py"
    subprocess.run(
        [sys.executable, "-P", script, folder, save_model(folder / "model")],
        env={**os.environ, "PYTHONPATH": str(TOOLS / "sae-lens")},
        check=True,
    )
    return folder


@pytest.fixture
def edited(written, tmp_path):
    def edit(name, **changes):
        folder = shutil.copytree(written / name, tmp_path / name)
        config = json.loads((folder / "cfg.json").read_bytes())
        (folder / "cfg.json").write_text(json.dumps(config | changes), encoding="utf-8")
        return folder

    return edit


@pytest.mark.parametrize(
    "name",
    ["relu", "relu_plain", "relu_layer_norm", "relu_rescaled", "topk", "topk_by_norm", "jumprelu"],
)
def test_activations_equal_those_of_saelens(written, name):
    published, theirs = read_saelens(written / name), load_file(written / f"{name}.safetensors")
    dictionary = published.dictionary
    codes = dictionary.encode(theirs["states"])

    assert published.layer == 1
    assert 0 < np.count_nonzero(codes) < codes.size
    np.testing.assert_allclose(codes, theirs["codes"], atol=1e-3)
    if dictionary.normalization == "none":
        np.testing.assert_allclose(dictionary.decode(codes), theirs["rebuilt"], atol=1e-3)


def test_the_configuration_from_before_version_6_is_read(edited):
    folder = edited(
        "topk",
        metadata={},
        architecture="standard",
        activation_fn_kwargs={"k": 3},
        hook_point="blocks.2.hook_resid_pre",
        model_from_pretrained_kwargs={"center_writing_weights": True},
    )
    published = read_saelens(folder)
    assert (published.dictionary.top_k, published.layer, published.centered) == (3, 2, True)


def test_concepts_carry_the_published_labels(assay, written, tmp_path):
    scores = write_rows(tmp_path / "scores.jsonl", rows())
    described = [{"index": str(number), "description": f"sense {number}"} for number in range(48)]
    labels = write_rows(tmp_path / "labels.jsonl", described)

    trained = assay("train", "sae", scores, "--saelens", written / "topk", "--labels", labels)

    assert trained.code == 0, trained.err
    assert "no ONNX" not in trained.err
    report = assay("gaps", scores, "--model", "weak", "--json").json()
    assert [one["label"] for one in report["concepts"]] == [f"sense {n}" for n in range(48)]
    assert 0 < report["suite"]["coverage"].count(0) <= len(report["suite"]["missing"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architecture": "gated"}, "the architecture is gated"),
        ({"d_sae": 49}, "no W_enc of shape (32, 49)"),
        ({"metadata": {"hook_name": "blocks.1.hook_mlp_out"}}, "only the residual stream"),
        ({"metadata": {}}, "give --encoder and --layer"),
    ],
)
def test_what_cannot_be_read_says_why(assay, edited, tmp_path, changes, cause):
    scores = write_rows(tmp_path / "scores.jsonl", rows(each=2))
    outcome = assay("train", "sae", scores, "--saelens", edited("relu", **changes))
    assert outcome.code == 1
    assert cause in outcome.err
