"""The tools that an LLM carries out."""

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.prompts import prompt
from trainers.benchmark_agent.tools.tool import Rejected, Tool, ToolRuntime
from trainers.llm.structured import Schema

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Context(BaseModel):
    context: Text


class Rewrite(BaseModel):
    question: Text


class Variant(BaseModel, coerce_numbers_to_str=True):
    question: Text
    working: str
    answer: Text
    choices: list[Text] = Field(default=[], max_length=10)


class _Writing(Tool):
    needs_llm = True

    guidance: str = Field(default="", max_length=500)

    async def _write(
        self, schema: type[Schema], task: str, draft: Draft, runtime: ToolRuntime
    ) -> Schema:
        assert runtime.llm
        if draft.spoken:
            raise Rejected("the text is already a recording")
        text = prompt(task, purpose=runtime.purpose, guidance=self.guidance, item=draft.fields())
        return await runtime.llm.ask_for(schema, [draft.message(text)], max_tokens=1024)


class BuildContext(_Writing):
    """Write a passage or a scenario that sets the question."""

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        task = (
            "Write a context for this test item that serves the purpose. Keep every fact of its "
            "present context. The answer must stay right, and must not be announced."
        )
        return replace(draft, context=(await self._write(Context, task, draft, runtime)).context)


class RewriteQuestion(_Writing):
    """Reword the question, keeping its answer."""

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        task = (
            "Reword this test item's question to serve the purpose. Its answer must stay the one "
            "right answer, and the question must not reveal it."
        )
        return replace(draft, question=(await self._write(Rewrite, task, draft, runtime)).question)


class WriteDialogue(_Writing):
    """Turn the item's facts into a conversation, which becomes its context."""

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        task = (
            "As the context of this test item, write a dialogue between two people, a line for "
            "each turn, that holds the facts which the question needs. Nobody announces the answer."
        )
        return replace(draft, context=(await self._write(Context, task, draft, runtime)).context)


class ChangeReasoning(_Writing):
    """Ask a new question of the same facts that takes other reasoning. The answer changes."""

    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft:
        task = (
            "From this test item's facts, write a question that takes the reasoning which the "
            "purpose calls for. Show your working, then give its one short answer. If the item "
            "has choices, give new ones."
        )
        new = await self._write(Variant, task, draft, runtime)
        choices = tuple(new.choices)
        return replace(
            draft, question=new.question, answer=new.answer, choices=choices, key_from_llm=True
        )
