"""What an exam will cost, before any call is made."""

from dataclasses import dataclass
from statistics import fmean

from trainers.grading.evaluation import Exam, Examinee
from trainers.grading.graders import Grader
from trainers.grading.pairwise import VERDICT_TOKENS, case_for, pairings
from trainers.llm import Client, user
from trainers.llm.messages import most_tokens, usual_tokens

_USUAL_ANSWER_TOKENS = 300
_USUAL_VERDICT_TOKENS = 80


@dataclass(frozen=True)
class Charge:
    """`calls` are still to be made. `at_most` has every answer run to the token limit."""

    model: str
    calls: int
    cached: int
    expected: float
    at_most: float


def estimate(exam: Exam) -> list[Charge]:
    charges = [_examinee_charge(exam, examinee) for examinee in exam.examinees]
    if exam.judge and (judging := _judge_charge(exam, exam.judge)).calls:
        charges.append(judging)
    return charges


def _examinee_charge(exam: Exam, examinee: Examinee) -> Charge:
    """The model's cached answers, where it has any, tell how long the others will be."""
    lengths, usual, most = [], [], []
    for problem in filter(examinee.takes, exam.problems):
        messages = problem.messages()
        if reply := examinee.client.cached(messages, max_tokens=exam.max_tokens):
            lengths.append(reply.output_tokens)
        else:
            usual.append(usual_tokens(messages))
            most.append(most_tokens(messages))
    length = fmean(lengths or [min(_USUAL_ANSWER_TOKENS, exam.max_tokens)])
    cost, calls = examinee.client.endpoints[0].cost, len(usual)
    expected, at_most = cost(sum(usual), calls * length), cost(sum(most), calls * exam.max_tokens)
    return Charge(examinee.name, calls, len(lengths), expected, at_most)


def _judge_charge(exam: Exam, judge: Client) -> Charge:
    """Counts every verdict, since those in the cache cannot be told before the answers are in."""
    endpoint = judge.endpoints[0]
    calls, expected, at_most = 0, 0.0, 0.0
    answer = min(_USUAL_ANSWER_TOKENS, exam.max_tokens)
    for problem in exam.problems:
        if problem.grader is Grader.LLM:
            count = 2 * len(pairings(sum(one.takes(problem) for one in exam.examinees), 0))
            case = [user(case_for(problem.question, "", ""))]
            calls += count
            expected += count * endpoint.cost(
                usual_tokens(case) + 2 * answer, _USUAL_VERDICT_TOKENS
            )
            at_most += count * endpoint.cost(
                most_tokens(case) + 2 * exam.max_tokens, VERDICT_TOKENS
            )
    return Charge(f"{endpoint.model} (judge)", calls, 0, expected, at_most)
