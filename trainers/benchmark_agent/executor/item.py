"""One item: run its tools, then verify it, repairing what can be repaired."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from trainers.benchmark_agent.candidates import Candidate
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.checks import (
    Fault,
    distinct_choices,
    fault_of,
    has_form,
    readable,
)
from trainers.benchmark_agent.plan import Goal, Step
from trainers.benchmark_agent.prompts import prompt
from trainers.benchmark_agent.tools import TOOLS, catalogue
from trainers.benchmark_agent.tools.tool import Rejected, ToolRuntime
from trainers.llm import Client

_MOST_STEPS = 10

_NEXT = (
    "You are turning one item into an item of the subtask. Follow the planned steps, departing "
    "from them where this item needs it. Give the next step, or null once the item is ready."
)
_REVIEW = (
    "Check this test item. one_right_answer: its answer is right, and no other is. faithful: it "
    "adds nothing false to its source. no_leak: its wording does not give the answer away. "
    "needs_evidence: its context or media, if it has any, is needed to answer."
)


class Move(BaseModel):
    step: Step | None


class Review(BaseModel):
    reasoning: str
    one_right_answer: bool
    faithful: bool
    no_leak: bool
    needs_evidence: bool

    def failed(self) -> list[str]:
        return [name for name, passed in self.model_dump().items() if passed is False]


async def build_item(candidate: Candidate, goal: Goal, runtime: ToolRuntime) -> Draft:
    """Run a candidate's tools, and verify the result. Raises Rejected, or CallFailed."""
    draft = candidate.draft
    if draft.file and not readable(draft.file):
        raise Rejected(Fault.MISSING_MEDIA)
    if runtime.llm:
        draft = await _orchestrate(draft, candidate.steps, goal, runtime, runtime.llm)
    else:
        for step in candidate.steps:
            draft = await _run(step, draft, runtime)
    draft = await _run(Step(tool="shuffle_choices"), draft, runtime)
    return await _verify(draft, goal, runtime)


async def _run(step: Step, draft: Draft, runtime: ToolRuntime) -> Draft:
    tool = TOOLS[step.tool].model_validate(step.arguments)
    if tool.takes not in (None, draft.modality):
        raise Rejected(f"{step.tool} takes {tool.takes}")
    done = await tool.apply(draft, runtime)
    if done == draft:
        return draft
    settings = tool.model_dump(exclude={"guidance"})
    label = " ".join([step.tool, *(f"{name}={value}" for name, value in settings.items())])
    return replace(done, steps=(*draft.steps, label))


async def _orchestrate(
    draft: Draft, planned: Sequence[Step], goal: Goal, runtime: ToolRuntime, llm: Client
) -> Draft:
    history: list[dict[str, str]] = []
    while len(history) < _MOST_STEPS:
        asked = prompt(
            _NEXT,
            subtask=goal.model_dump(include=set(Goal.model_fields)),
            tools=catalogue(),
            planned=[step.model_dump() for step in planned],
            history=history,
            item={"modality": draft.modality, **draft.fields()},
        )
        if (step := (await llm.ask_for(Move, asked, max_tokens=256)).step) is None:
            break
        try:
            draft, result = await _run(step, draft, runtime), "done"
        except Rejected as refusal:
            result = f"refused: {refusal}"
        history.append({"tool": step.tool, "result": result})
    return draft


async def _verify(draft: Draft, goal: Goal, runtime: ToolRuntime) -> Draft:
    if fault_of(draft) is Fault.DUPLICATE_OPTIONS and len(choices := distinct_choices(draft)) > 1:
        draft = replace(draft, choices=choices, steps=(*draft.steps, "repair_options"))
    fault, advice = await _inspect(draft, goal, runtime.llm)
    if advice and runtime.llm:
        repair = Step(tool="rewrite_question", arguments={"guidance": advice[:500]})
        draft = await _run(repair, draft, runtime)
        fault, _ = await _inspect(draft, goal, runtime.llm)
    if fault:
        raise Rejected(fault)
    return draft


async def _inspect(draft: Draft, goal: Goal, llm: Client | None) -> tuple[str, str]:
    """What is wrong, if anything, and advice where new wording could mend it."""
    if fault := fault_of(draft):
        return fault, f"Mend this: {fault}." if fault is Fault.LEAK else ""
    if not has_form(draft, goal):
        return Fault.WRONG_FORM, ""
    if llm is None:
        return "", ""
    source = Draft.of(draft.dataset, draft.source).fields()
    asked = prompt(_REVIEW, item=draft.fields(), source=source)
    review = await llm.ask_for(Review, [draft.message(asked)], max_tokens=512)
    if failed := review.failed():
        return f"the LLM's review failed {failed[0]}", f"Mend this: {review.reasoning}"
    return "", ""
