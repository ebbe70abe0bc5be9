"""Estimates what an evaluation will cost, before any call is made."""

from dataclasses import dataclass
from statistics import fmean

from trainers.grading.graders import Grader
from trainers.grading.pairwise import VERDICT_TOKENS, comparison_prompt, pairings
from trainers.grading.task import EvalTask, EvaluatedModel
from trainers.llm import Client, user
from trainers.llm.messages import expected_tokens, token_bound

_USUAL_ANSWER_TOKENS = 300
_USUAL_VERDICT_TOKENS = 80


@dataclass(frozen=True)
class CostEstimate:
    """The cost of the `calls` still to make; `at_most` has every answer run to the token limit."""

    model: str
    calls: int
    cached: int
    expected: float
    at_most: float


def estimate_costs(task: EvalTask) -> list[CostEstimate]:
    estimates = [_model_cost(task, model) for model in task.models]
    if task.judge and (judging := _judge_cost(task, task.judge)).calls:
        estimates.append(judging)
    return estimates


def _model_cost(task: EvalTask, model: EvaluatedModel) -> CostEstimate:
    """A model's cost. Its cached answers, if any, tell how long the others will be."""
    lengths, usual, most = [], [], []
    for problem in filter(model.supports, task.problems):
        messages = problem.messages()
        if reply := model.client.cached(messages, max_tokens=task.max_tokens):
            lengths.append(reply.output_tokens)
        else:
            usual.append(expected_tokens(messages))
            most.append(token_bound(messages))
    length = fmean(lengths or [min(_USUAL_ANSWER_TOKENS, task.max_tokens)])
    cost, calls = model.client.endpoints[0].cost, len(usual)
    expected, at_most = cost(sum(usual), calls * length), cost(sum(most), calls * task.max_tokens)
    return CostEstimate(model.name, calls, len(lengths), expected, at_most)


def _judge_cost(task: EvalTask, judge: Client) -> CostEstimate:
    """The judge's cost, as if nothing were cached: its prompts depend on answers yet to come."""
    endpoint = judge.endpoints[0]
    calls, expected, at_most = 0, 0.0, 0.0
    answer = min(_USUAL_ANSWER_TOKENS, task.max_tokens)
    for problem in task.problems:
        if problem.grader is Grader.LLM:
            count = 2 * len(pairings(sum(one.supports(problem) for one in task.models), 0))
            case = [user(comparison_prompt(problem.question, "", ""))]
            calls += count
            expected += count * endpoint.cost(
                expected_tokens(case) + 2 * answer, _USUAL_VERDICT_TOKENS
            )
            at_most += count * endpoint.cost(
                token_bound(case) + 2 * task.max_tokens, VERDICT_TOKENS
            )
    return CostEstimate(f"{endpoint.model} (judge)", calls, 0, expected, at_most)
