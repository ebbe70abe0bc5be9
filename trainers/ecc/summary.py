"""An evaluation as tables, for the terminal and the report alike."""

import math
from dataclasses import dataclass

from trainers.ecc.evaluation import Evaluation
from trainers.ecc.frontier import TARGETS, DialResult


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def dial_table(evaluation: Evaluation) -> Table:
    rows = [
        [each.dial, f"{each.quality:.3f}", f"{each.cost:.2f}", _most_used(evaluation, each)]
        for each in evaluation.dial
    ]
    return Table(["dial", "quality kept", "share of cost", "most used"], rows)


def method_table(evaluation: Evaluation) -> Table:
    header = ["method", "points over best", *(f"cost at {target}" for target in TARGETS)]
    rows = [
        [each.method, f"{each.points:+.1f}", *(f"{cost:.2f}" for cost in each.cost_at)]
        for each in evaluation.frontiers
    ]
    if len(evaluation.models) == 2:
        header.append("APGR")
        for row, each in zip(rows, evaluation.frontiers, strict=True):
            row.append("" if each.apgr is None else f"{each.apgr:.3f}")
    return Table(header, rows)


def gain_sentence(evaluation: Evaluation) -> str:
    """Empty where no prompt has two results that differ."""

    def both(name: str) -> str:
        plain, probed = evaluation.gains[name], evaluation.gains[f"{name}_with_probe"]
        return f"{plain:.1%}" + ("" if math.isnan(probed) else f", or {probed:.1%} with a probe")

    if math.isnan(evaluation.gains["gain"]):
        return ""
    sentence = f"Gain in pairwise log-loss over one ranking for all prompts: {both('gain')}."
    if "published_gain" in evaluation.gains:
        sentence += f" Published ECC: {both('published_gain')}."
    return sentence


def dial_sentences(evaluation: Evaluation) -> list[str]:
    first, *lower = evaluation.dial
    if all(result.shares == first.shares for result in lower):
        return [_dial_sentence(first), "With these prices, a lower quality changes nothing."]
    return [_dial_sentence(result) for result in evaluation.dial]


def _dial_sentence(result: DialResult) -> str:
    saving = 1 - result.cost.value
    effect = f"saves {saving:.0%}" if saving > 0 else f"costs {-saving:.0%} more"
    if abs(saving) < 0.005:
        effect = "costs the same"
    return f"Quality {result.dial} {effect}, and keeps {result.quality.value:.1%} of the quality."


def _most_used(evaluation: Evaluation, result: DialResult) -> str:
    ranked = sorted(zip(result.shares, evaluation.models, strict=True), reverse=True)
    return ", ".join(f"{name} {share:.0%}" for share, name in ranked[:3] if share >= 0.005)
