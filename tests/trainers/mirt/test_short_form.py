import json

import numpy as np
import yaml

from tests.support.skills import answering, questions


def test_a_pruned_file_calibrates_the_router_and_places_the_models(assay, start_node, tmp_path):
    items = questions(160)
    rng = np.random.default_rng(0)
    skills = rng.uniform(0.05, 0.95, (2, 20))
    for number, item in enumerate(items):
        passed = rng.random(20) < skills[number % 2]
        item["scores"] = {f"m{model}": int(score) for model, score in enumerate(passed)}
    results, short = tmp_path / "results.jsonl", tmp_path / "short.jsonl"
    results.write_text("\n".join(map(json.dumps, items)), encoding="utf-8")
    assert assay("train", "mirt", results, "--dimensions", 2).code == 0
    assert assay("prune", results, "--keep", "25%", "--out", short).code == 0

    nodes = {"adder": start_node(answering("sums")), "atlas": start_node(answering("places"))}
    config, graded = tmp_path / "assay.yaml", tmp_path / "graded.jsonl"

    def configured():
        prices = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 2}
        models = {
            name: prices | {"nodes": [{"name": name, "url": node.url}]}
            for name, node in nodes.items()
        }
        config.write_text(yaml.safe_dump({"models": models}), encoding="utf-8")
        return short, "--config", config

    measured = assay("calibrate", *configured(), "--results", graded, "--json").json()["models"]
    assert [(one["graded"], one["mean_score"]) for one in measured] == [(40, 0.5)] * 2
    nodes["abacus"] = start_node(answering("sums"))
    assert assay("add-model", "abacus", *configured()).code == 0
    assert len(nodes["abacus"].received) == 40

    adder, atlas = (one["benchmarks"] for one in assay("place", graded, "--json").json()["models"])
    assert adder["sums"]["low"] > atlas["sums"]["high"]
    assert atlas["places"]["low"] > adder["places"]["high"]
