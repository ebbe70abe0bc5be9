"""Planning with an LLM: design, grounding and allocation, each answering to the next."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import BaseModel, Field, ValidationInfo, model_validator

from gateway_plugin.errors import InvalidInput
from gateway_plugin.network.rewards.payouts import apportion
from trainers.benchmark_agent.candidates import candidate_items
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.plan import Goal, Plan, Ratings, Source, Step, Subtask
from trainers.benchmark_agent.planner.allocation import allocate
from trainers.benchmark_agent.planner.search import Match, Search
from trainers.benchmark_agent.prompts import prompt
from trainers.benchmark_agent.tools import catalogue
from trainers.llm import CallFailed, Client
from trainers.reports.progress import note

_DESIGN_ROUNDS = 4
_ALLOCATION_ROUNDS = 3
_CANDIDATES = 3
_LEAST_RATING = 3
_SHOWN_SUBSETS = 40
_SHOWN_CHARS = 600
_SOURCES_FOR = {"text": ("text", "audio"), "audio": ("audio", "text"), "image": ("image",)}

_DESIGN = (
    "Design a benchmark for the requirement, as one to six subtasks that these data sets could "
    "supply. Each tests one skill that the requirement asks for, and has a share of the items."
)
_REDESIGN = (
    "Some subtasks of this benchmark found no data. For each, propose a revised subtask that still "
    "serves the requirement, or leave it out. List only the revisions."
)
_GROUND = (
    "Draft the steps, in order, that turn items of this data set into items of the subtask; none "
    "may be needed. Rate the result from 1 to 5 for alignment with the subtask, for robustness "
    "over the whole data set, and for preserving the signal that makes the answer right."
)
_ADJUST = (
    "These quotas cannot be met. Give new ones that add up to the size and fit the data, staying "
    "as near to the requirement as you can. A quota may be 0."
)


class Proposal(Goal):
    share: float = Field(default=1, gt=0)


class Design(BaseModel):
    subtasks: list[Proposal] = Field(max_length=6)


class ToolPlan(BaseModel):
    steps: list[Step] = Field(max_length=10)
    reason: str
    ratings: Ratings


class Quotas(BaseModel):
    quotas: dict[str, int]

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        before: Mapping[str, int] = info.context or {}
        if self.quotas.keys() != before.keys() or min(self.quotas.values()) < 0:
            raise ValueError(f"give a quota of 0 or more for each of {list(before)}")
        if sum(self.quotas.values()) != sum(before.values()):
            raise ValueError(f"the quotas must add up to {sum(before.values())}")
        return self


class Planner:
    """Has an LLM design subtasks, find their data, and set their quotas."""

    def __init__(self, requirement: str, search: Search, llm: Client, seed: int) -> None:
        self._requirement = requirement
        self._search = search
        self._pool = search.pool
        self._llm = llm
        self._seed = seed

    async def plan(self, size: int) -> Plan:
        try:
            async with self._llm:
                grounded = await self._design()
                quotas = await self._allocate(grounded, size)
        except CallFailed as error:
            raise CallFailed(
                f"the LLM could not plan: {error}. Name a stronger one, or plan without one "
                "(--plan-only) and pass that file to --plan"
            ) from error
        subtasks = tuple(
            Subtask(**goal.model_dump(exclude={"share"}), quota=quotas[goal.name], sources=sources)
            for goal, sources in grounded.items()
        )
        planner = self._llm.endpoints[0].model
        return Plan(requirement=self._requirement, size=size, planner=planner, subtasks=subtasks)

    async def _design(self) -> dict[Proposal, tuple[Source, ...]]:
        grounded: dict[Proposal, tuple[Source, ...]] = {}
        failed: list[dict[str, object]] = []
        for attempt in range(_DESIGN_ROUNDS):
            asked = prompt(
                _REDESIGN if attempt else _DESIGN,
                requirement=self._requirement,
                data_sets={name: self._card(name) for name in self._pool},
                kept=[goal.name for goal in grounded],
                failed=failed,
            )
            failures = len(failed)
            for goal in (await self._llm.ask_for(Design, asked, max_tokens=1024)).subtasks:
                if any(goal.name == kept.name for kept in grounded):
                    continue
                sources, reasons = await self._ground(goal)
                if sources:
                    grounded[goal] = sources
                else:
                    note(f"No data for the subtask {goal.name!r}: {'; '.join(reasons)}")
                    failed.append({"subtask": goal.model_dump(), "reasons": reasons})
            if len(failed) == failures:
                break
        if not grounded:
            raise InvalidInput("no subtask of the requirement can be made from this pool")
        return grounded

    async def _ground(self, goal: Goal) -> tuple[tuple[Source, ...], list[str]]:
        """The candidates' plans that survive, and why each of the others did not."""
        sources, reasons = [], []
        matches = self._search.by_cards(goal.description, _SOURCES_FOR[goal.modality])
        for match in matches[:_CANDIDATES]:
            drafted = await self._draft(goal, match)
            source = Source(
                dataset=match.dataset,
                subsets=match.subsets,
                steps=tuple(drafted.steps),
                similarity=round(match.similarity, 2),
                ratings=drafted.ratings,
            )
            if min(drafted.ratings.model_dump().values()) < _LEAST_RATING:
                reasons.append(f"{match.dataset}: {drafted.reason[:200]!r}")
            elif not candidate_items(goal, [source], self._pool, self._seed):
                reasons.append(f"{match.dataset}: the steps do not end in {goal.modality}")
            else:
                sources.append(source)
        return tuple(sources), reasons or [f"the pool has nothing that becomes {goal.modality}"]

    async def _draft(self, goal: Goal, match: Match) -> ToolPlan:
        items = Source(dataset=match.dataset, subsets=match.subsets).select(self._pool)
        examples = [Draft.of(match.dataset, item).fields() for item in (items[0], items[-1])]
        asked = prompt(
            _GROUND,
            subtask=goal.model_dump(exclude={"share"}),
            data_set={"name": match.dataset, **self._card(match.dataset, match.subsets)},
            examples=[{k: str(v)[:_SHOWN_CHARS] for k, v in one.items()} for one in examples],
            tools=catalogue(),
        )
        return await self._llm.ask_for(ToolPlan, asked, max_tokens=1024)

    async def _allocate(
        self, grounded: Mapping[Proposal, Sequence[Source]], size: int
    ) -> dict[str, int]:
        wanted = {
            goal.name: list(candidate_items(goal, sources, self._pool, self._seed))
            for goal, sources in grounded.items()
        }
        if (total := len({key for keys in wanted.values() for key in keys})) < size:
            raise InvalidInput(f"{size} items are asked for, and only {total} fit the subtasks")
        quotas = apportion(size, {goal.name: goal.share for goal in grounded})
        diagnoses: list[str] = []
        while shortfalls := allocate(quotas, wanted).shortfalls:
            diagnoses.append("; ".join(map(str, shortfalls)))
            if len(diagnoses) > _ALLOCATION_ROUNDS:
                raise InvalidInput(f"no quotas were found that fit: {diagnoses[-1]}")
            note(f"Adjusting the quotas: {diagnoses[-1]}")
            asked = prompt(
                _ADJUST,
                requirement=self._requirement,
                size=size,
                quotas=quotas,
                capacities={name: len(keys) for name, keys in wanted.items()},
                diagnoses=diagnoses,
            )
            quotas = (await self._llm.ask_for(Quotas, asked, max_tokens=512, context=quotas)).quotas
        return quotas

    def _card(self, name: str, subsets: Sequence[str] | None = None) -> dict[str, object]:
        dataset = self._pool[name]
        return {
            "about": dataset.card.description,
            "modality": dataset.items[0].modality,
            "has_choices": bool(dataset.items[0].choices),
            "items": len(dataset.items),
            "subsets": list(filter(None, subsets or dataset.subsets))[:_SHOWN_SUBSETS],
        }
