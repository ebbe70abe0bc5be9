"""How good the finished set is: as a judge model rates it, and as real models fare on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from pydantic import BaseModel, Field
from scipy.stats import ttest_rel

from gateway_plugin.numeric.arrays import Floats
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.plan import Rating
from trainers.benchmark_agent.prompts import prompt
from trainers.grading.graders import Grader, grader_for
from trainers.grading.runner import run_task
from trainers.grading.task import EvalTask, EvaluatedModel, Problem
from trainers.llm import CallFailed, Client, map_calls
from trainers.reports.progress import note

_ANSWER_TOKENS = 1024
_SIGNIFICANCE = 0.05


class Quality(BaseModel):
    intent_alignment: Rating = Field(description="It tests what the requirement asks for.")
    format: Rating = Field(description="It is well formed, and can be graded.")
    question_answer_consistency: Rating = Field(description="The answer is the right one.")
    context_question_correspondence: Rating = Field(description="Question and evidence agree.")
    target_signal_dependency: Rating = Field(description="Answering takes the evidence.")
    skill_specific_challenge: Rating = Field(description="It takes the skill to get it right.")


@dataclass(frozen=True)
class JudgeRatings:
    """Mean ratings from 0 to 100, model-labelled."""

    model: str
    items: int
    measures: dict[str, float]


@dataclass(frozen=True)
class ModelResult:
    """A model's mean scores. The last two cover the items that have a context or media.

    `beats_next` says that a paired test tells it from the next model down.
    """

    model: str
    answered: int
    score: float
    beats_next: bool
    with_evidence: float | None
    without_evidence: float | None


async def judge_quality(judge: Client, requirement: str, drafts: Sequence[Draft]) -> JudgeRatings:
    async def rate(draft: Draft) -> Quality:
        task = "Rate this benchmark item from 1 to 5 on each measure."
        asked = prompt(task, requirement=requirement, item=draft.fields())
        return await judge.ask_for(Quality, [draft.message(asked)], max_tokens=256)

    async with judge:
        results = await map_calls("Judging", rate, drafts)
    rated = [result.model_dump() for result in results if isinstance(result, Quality)]
    if failure := next((one for one in results if isinstance(one, CallFailed)), None):
        note(f"The judge left {len(results) - len(rated)} items unrated: {failure}")
    means = {
        name: float(np.mean([25 * (one[name] - 1) for one in rated]))
        for name in (Quality.model_fields if rated else ())
    }
    return JudgeRatings(judge.endpoints[0].model, len(rated), means)


def evaluate_models(models: Sequence[EvaluatedModel], drafts: Sequence[Draft]) -> list[ModelResult]:
    """Score each model on every item, and again without its context or media. Best first."""
    with_evidence = [index for index, draft in enumerate(drafts) if draft.context or draft.file]
    stripped = [replace(drafts[index], context="", file=None) for index in with_evidence]
    questions = [draft.as_question() for draft in drafts]
    problems = [Problem(one, grader_for(one, Grader.AUTO, has_llm=False)) for one in questions]
    problems += [
        Problem(draft.as_question(), problems[index].grader)
        for index, draft in zip(with_evidence, stripped, strict=True)
    ]
    table = run_task(EvalTask(problems, models, _ANSWER_TOKENS, None, None)).scores.T
    scores = {
        model.name: (row[: len(drafts)], row[len(drafts) :])
        for model, row in zip(models, table, strict=True)
        if _mean(row[: len(drafts)]) is not None
    }
    ranked = sorted(scores, key=lambda name: -np.nanmean(scores[name][0]))
    ahead = {a for a, b in pairwise(ranked) if _differ(scores[a][0], scores[b][0])}
    return [
        ModelResult(
            name,
            int(np.isfinite(scores[name][0]).sum()),
            float(np.nanmean(scores[name][0])),
            name in ahead,
            _mean(scores[name][0][with_evidence]),
            _mean(scores[name][1]),
        )
        for name in ranked
    ]


def _mean(scores: Floats) -> float | None:
    return float(np.nanmean(scores)) if np.isfinite(scores).any() else None


def _differ(first: Floats, second: Floats) -> bool:
    both = np.isfinite(first + second)
    gaps = (first - second)[both]
    if len(gaps) == 0 or np.ptp(gaps) == 0:
        # With no spread, it is a sign test.
        return bool(gaps.any()) and 2 * 0.5 ** len(gaps) < _SIGNIFICANCE
    return bool(ttest_rel(first[both], second[both]).pvalue < _SIGNIFICANCE)
