"""Sitting an exam: every model answers, and the answers become evidence."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack

import numpy as np

from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.verdict import JudgeOptions, Submission
from gateway_plugin.numeric.arrays import Floats
from trainers.grading.evaluation import Exam
from trainers.grading.graders import KEYED, Grader, grade
from trainers.grading.pairwise import compare, pairings
from trainers.llm import CallFailed, Client, Reply, map_calls, run
from trainers.llm.structured import without_thinking
from trainers.readers import Question
from trainers.readers.evidence import Evidence
from trainers.reports.progress import note, progress

Cell = tuple[int, int]


def sit(exam: Exam) -> Evidence:
    """A failed call leaves a gap."""
    replies = run(_ask(exam))
    shape = len(exam.problems), len(exam.examinees)
    scores = run(_judge(exam, exam.judge, replies)) if exam.judge else np.full(shape, np.nan)
    output_chars = np.full(shape, np.nan)
    with progress("Grading", len(replies)) as advance:
        for (row, column), reply in replies.items():
            question, grader = exam.problems[row].question, exam.problems[row].grader
            output_chars[row, column] = len(reply.text)
            if grader in KEYED:
                scores[row, column] = grade(question, grader, reply.text)
            elif grader is Grader.CASCADE and exam.cascade:
                scores[row, column] = _appraise(exam.cascade, question, reply.text)
            advance(1)
    return Evidence(
        tuple(problem.item() for problem in exam.problems),
        tuple(examinee.name for examinee in exam.examinees),
        scores,
        output_chars,
    )


def _appraise(cascade: Cascade, question: Question, reply: str) -> float:
    """Text that the judges cannot read is a gap, since their score for it says nothing."""
    answer = Submission(question.prompt, without_thinking(reply), next(iter(question.answers), ""))
    (verdict,) = cascade.judge([answer], JudgeOptions())
    return np.nan if "unreadable" in verdict.flags else verdict.score / 10


async def _ask(exam: Exam) -> dict[Cell, Reply]:
    async def answer(cell: Cell) -> Reply:
        messages = exam.problems[cell[0]].messages()
        reply = await exam.examinees[cell[1]].client.ask(messages, max_tokens=exam.max_tokens)
        if reply.truncated and not without_thinking(reply.text):
            raise CallFailed("the token limit ran out before any answer; raise --max-tokens")
        return reply

    cells = exam.sittings()
    async with AsyncExitStack() as clients:
        for examinee in exam.examinees:
            await clients.enter_async_context(examinee.client)
        results = dict(zip(cells, await map_calls("Asking", answer, cells), strict=True))
    for column, examinee in enumerate(exam.examinees):
        own = [result for cell, result in results.items() if cell[1] == column]
        _note_failures(examinee.name, own)
        if cut := sum(isinstance(result, Reply) and result.truncated for result in own):
            note(f"{examinee.name}: {cut} answers were cut short by --max-tokens, and graded so")
    return {cell: result for cell, result in results.items() if isinstance(result, Reply)}


async def _judge(exam: Exam, judge: Client, replies: Mapping[Cell, Reply]) -> Floats:
    """Each answer's share of wins against the other answers to its problem."""
    answered = defaultdict(list)
    for row, column in replies:
        if exam.problems[row].grader is Grader.LLM:
            answered[row].append((row, column))
    pairs = [
        (cells[first], cells[second])
        for row, cells in answered.items()
        for first, second in pairings(len(cells), row)
    ]

    async def outcome(pair: tuple[Cell, Cell]) -> float:
        first, second = (replies[cell].text for cell in pair)
        return await compare(judge, exam.problems[pair[0][0]].question, first, second)

    async with judge:
        outcomes = await map_calls("Comparing", outcome, pairs)
    _note_failures("the judge", outcomes)
    shares = defaultdict(list)
    for (first, second), share in zip(pairs, outcomes, strict=True):
        if not isinstance(share, CallFailed):
            shares[first].append(share)
            shares[second].append(1 - share)
    scores = np.full((len(exam.problems), len(exam.examinees)), np.nan)
    for cell, won in shares.items():
        scores[cell] = np.mean(won)
    return scores


def _note_failures(who: str, results: Iterable[object]) -> None:
    causes = Counter(str(result) for result in results if isinstance(result, CallFailed))
    if causes:
        note(f"{who}: {causes.total()} calls failed, and count as missing evidence")
        for cause, count in causes.most_common(3):
            note(f"  {count} x {cause}")
