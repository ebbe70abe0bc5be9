import json
import random

import pytest

from gateway_plugin.config.network import ConsensusRule, NetworkConfig
from trainers.simulation.evaluators import Attack, sweep

ANSWERS = {
    "What is the capital of France?": "The capital of France is Paris.",
    "Why does bread rise?": "Bread rises because yeast turns sugar into carbon dioxide.",
    "How many strings does a violin have?": "A violin has four strings.",
    "Why do bees dance?": "Bees dance to show each other where flowers grow.",
    "How does binary search work?": "Binary search halves a sorted range at every step.",
    "Who wrote Hamlet?": "Hamlet was written by William Shakespeare.",
    "Which planet is the largest?": "Jupiter is the largest planet.",
    "When does water boil?": "Water boils at 100 degrees Celsius at sea level.",
}


@pytest.fixture
def scored(tmp_path):
    rows = [{"query": query, "output": output, "score": 8} for query, output in ANSWERS.items()]
    path = tmp_path / "<b>rows.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return path


@pytest.mark.parametrize("attack", Attack)
def test_the_repaired_rule_halves_the_error_and_pays_attackers_less(attack):
    lots = random.Random(0)
    truths = [lots.uniform(2, 8) for _ in range(200)]
    trials = {
        one.rule: one for one in sweep(truths, attack, 0.5, NetworkConfig(), 0) if one.share == 0.3
    }
    assert trials[ConsensusRule.TRUST].error < trials[ConsensusRule.MEAN].error / 2
    assert trials[ConsensusRule.TRUST].attacker_pay < 0.5
    assert trials[ConsensusRule.PAPER_TRUST].error > trials[ConsensusRule.TRUST].error


def test_no_strategy_earns_as_much_as_honesty(assay, scored, tmp_path):
    page = tmp_path / "plots.html"
    result = assay("simulate", scored, "--rounds", 100, "--report", page, "--json").json()
    pay = {play["strategy"]: play["of_honest_pay"] for play in result["nodes"]}
    assert pay.pop("honest") == 1
    assert len(pay) == 6
    assert max(pay.values()) < 1
    html = page.read_text(encoding="utf-8")
    assert html.count("<img") == 2 * len(Attack)
    assert "<b>" not in html


def test_the_report_cannot_replace_an_input_or_a_folder(assay, scored, tmp_path):
    assert "would be overwritten" in assay("simulate", scored, "--report", scored).err
    assert "is a folder" in assay("simulate", scored, "--report", tmp_path).err
