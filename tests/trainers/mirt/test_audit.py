import csv
import json

import numpy as np
import pytest

from tests.support.planted import plant

MARKUP = "=1+1 $x$ <img src=x onerror=alert(1)>"


@pytest.fixture
def audit(assay, tmp_path):
    """`harm` and `bias` say that they measure safety, but `bias` follows reasoning."""
    truth = plant(120, 600, 2)
    truth.scores[0] = truth.abilities @ truth.slopes[0] < -0.5
    truth.scores[1] = np.random.default_rng(0).random(120) < 0.5 - 0.5 * truth.abilities[:, 1]
    truth.scores[1] = np.maximum(truth.scores[1], np.arange(120) % 2)

    def task(item):
        if item >= 500:
            return "blend"
        return "harm" if item % 2 else "bias" if item >= 400 else "maths"

    file = truth.write(
        tmp_path / "scores.jsonl",
        task=task,
        subset=lambda item: f"part{item % 2}" if item >= 500 else "",
        prompt=lambda item: f"{MARKUP} {item}",
    )
    assert assay("train", "mirt", file, "--dimensions", 2).code == 0
    return lambda *flags: assay("audit", "--out", tmp_path / "report", *flags)


def test_it_finds_mixed_and_misfiled_benchmarks(audit):
    found = audit("--claim", "safety=harm, bias", "--claim", "reasoning=maths", "--json").json()
    signals = {(one["benchmark"], one["subset"]): one for one in found["benchmarks"]}
    assert signals["bias", ""]["follows"] == signals["maths", ""]["follows"]
    assert signals["harm", ""]["follows"] != signals["maths", ""]["follows"]
    assert max(signals["harm", ""]["correlation"]) > 0.95
    assert [key for key, one in signals.items() if one["mixed"]] == [("blend", "")]
    off = [key for key, one in signals.items() if one["off_claim"]]
    assert off in ([("bias", ""), ("blend", part)] for part in ("part0", "part1"))


def test_it_finds_the_backwards_items(audit):
    suspects = {one["id"]: one["reason"] for one in audit("--json").json()["suspects"]}
    assert suspects == {"q0": "likely_wrong_key", "q1": "negative_discrimination"}


@pytest.mark.slow
def test_the_files_agree_and_keep_text_as_text(audit, tmp_path, page):
    printed = audit("--json").json()
    folder = tmp_path / "report"
    assert json.loads((folder / "audit.json").read_bytes()) == printed
    tables = {}
    for name in ("benchmarks", "suspects", "models", "items"):
        with (folder / f"audit_{name}.csv").open(encoding="utf-8", newline="") as file:
            tables[name] = list(csv.DictReader(file))
        assert len(tables[name]) == len(printed[name])
    assert float(tables["items"][5]["discrimination_2"]) == printed["items"][5]["discrimination"][1]
    assert tables["suspects"][0]["prompt"] == f"'{MARKUP} 0"

    page.goto((folder / "audit.html").as_uri())
    assert page.locator("#suspects tbody tr").first.inner_text().strip().endswith(f"{MARKUP} 0")
    assert "mixes signals" in page.locator("#benchmarks").inner_text()
    assert page.locator("img").evaluate("image => image.naturalWidth") > 0


@pytest.mark.parametrize(
    ("claim", "message"), [("safety", "LABEL=BENCHMARK"), ("safety=hram", "no benchmark 'hram'")]
)
def test_a_bad_claim_is_refused(audit, tmp_path, claim, message):
    assert message in audit("--claim", claim).err
    assert not (tmp_path / "report").exists()
