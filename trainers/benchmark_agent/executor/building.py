"""Makes items until every quota is met, replacing each that is rejected."""

from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from gateway_plugin.errors import InvalidInput, Unavailable
from trainers.benchmark_agent.candidates import Candidate, Key, candidate_items
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.duplicates import DuplicateFilter
from trainers.benchmark_agent.executor.item import build_item
from trainers.benchmark_agent.plan import Plan, Subtask
from trainers.benchmark_agent.planner.allocation import allocate
from trainers.benchmark_agent.pool import Pool
from trainers.benchmark_agent.tools import TOOLS
from trainers.benchmark_agent.tools.tool import Rejected, ToolRuntime
from trainers.llm import CallFailed, Client, map_calls

# An LLM whose items nearly all fail would otherwise be paid to work through the whole pool.
_TRIES_FOR_EACH_ITEM = 4
_FREE_TRIES = 8


@dataclass
class BuildResult:
    """The verified `items` by subtask, and the number of `rejections` by cause."""

    items: dict[str, list[Draft]]
    rejections: Counter[str] = field(default_factory=Counter)

    @property
    def drafts(self) -> list[Draft]:
        return [draft for drafts in self.items.values() for draft in drafts]

    def causes(self) -> str:
        return ", ".join(f"{count} x {cause}" for cause, count in self.rejections.most_common(4))


async def build_items(
    plan: Plan, pool: Pool, scratch: Path, seed: int, llm: Client | None
) -> BuildResult:
    """Exactly the plan's quotas, or an error that says why they cannot be met."""
    if llm is None:
        _refuse_llm_tools(plan)
    subtasks = {one.name: one for one in plan.subtasks}
    unused = {name: candidate_items(one, one.sources, pool, seed) for name, one in subtasks.items()}
    built, seen = BuildResult({name: [] for name in subtasks}), DuplicateFilter()

    async def attempt(job: tuple[Subtask, Candidate]) -> Draft | Rejected:
        subtask, candidate = job
        try:
            return await build_item(
                candidate, subtask, ToolRuntime(pool, subtask.description, scratch, seed, llm)
            )
        except Rejected as rejection:
            return rejection

    async with AsyncExitStack() as stack:
        if llm:
            await stack.enter_async_context(llm)
        while len(built.drafts) < plan.size:
            if llm and built.rejections.total() > _FREE_TRIES + _TRIES_FOR_EACH_ITEM * plan.size:
                raise Unavailable(f"too many items were rejected to go on: {built.causes()}")
            jobs = _next_jobs(subtasks, unused, built)
            results = await map_calls("Building", attempt, jobs)
            for (subtask, _), result in zip(jobs, results, strict=True):
                if isinstance(result, Rejected | CallFailed):
                    built.rejections[str(result)] += 1
                elif seen.admit(result):
                    built.items[subtask.name].append(result)
                else:
                    built.rejections["a near-duplicate"] += 1
    return built


def _next_jobs(
    subtasks: dict[str, Subtask], unused: dict[str, dict[Key, Candidate]], built: BuildResult
) -> list[tuple[Subtask, Candidate]]:
    """Allocate what is still needed from what is still unused, and mark that as used."""
    needs = {name: one.quota - len(built.items[name]) for name, one in subtasks.items()}
    allocation = allocate(needs, {name: list(candidates) for name, candidates in unused.items()})
    if allocation.shortfalls:
        so_far = f"after {len(built.drafts)} were built and others rejected ({built.causes()}), "
        raise InvalidInput(
            f"{so_far if built.rejections else ''}{'; '.join(map(str, allocation.shortfalls))}. "
            "Ask for fewer items, or give the plan more sources"
        )
    taken = [(name, key) for name, keys in allocation.taken.items() for key in keys]
    jobs = [(subtasks[name], unused[name][key]) for name, key in taken]
    for candidates in unused.values():
        for _, key in taken:
            candidates.pop(key, None)
    return jobs


def _refuse_llm_tools(plan: Plan) -> None:
    sources = (source for subtask in plan.subtasks for source in subtask.sources)
    for step in (step for source in sources for step in source.steps):
        if TOOLS[step.tool].needs_llm:
            raise InvalidInput(f"the plan's step {step.tool} needs --llm-url and --llm-model")
