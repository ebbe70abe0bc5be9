"""The plan: what to build, from which items, with which tools."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.schema import Section
from trainers.benchmark_agent.draft import Modality
from trainers.benchmark_agent.pool import Pool, subset_of
from trainers.benchmark_agent.tools import TOOLS
from trainers.readers import Question

AnswerType = Literal["any", "binary", "choice", "label", "span"]
Rating = Annotated[int, Field(ge=1, le=5)]


class Step(Section):
    """A registered tool, and arguments that its own schema accepts. Nothing else can be run."""

    tool: str = Field(json_schema_extra={"enum": [*TOOLS]})
    arguments: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tool not in TOOLS:
            raise ValueError(f"a tool is one of {', '.join(TOOLS)}")
        TOOLS[self.tool].model_validate(self.arguments)
        return self


class Ratings(Section):
    alignment: Rating
    robustness: Rating
    signal_preservation: Rating


class Source(Section):
    """A data set, or only its listed `subsets` or `items`, and the steps that each item takes."""

    dataset: str
    subsets: tuple[str, ...] | None = None
    steps: tuple[Step, ...] = ()
    similarity: float | None = None
    ratings: Ratings | None = None
    items: tuple[str, ...] | None = None

    def select(self, pool: Pool) -> list[Question]:
        if self.dataset not in pool:
            raise InvalidInput(f"the plan names the data set {self.dataset!r}, not in the pool")
        dataset = pool[self.dataset]
        if unknown := set(self.subsets or ()) - dataset.subsets.keys():
            raise InvalidInput(f"the plan names the subset {min(unknown)!r}, not in {dataset.name}")
        ids = set(self.items or ())
        return [
            item
            for item in dataset.items
            if (self.subsets is None or subset_of(item) in self.subsets)
            and (self.items is None or item.id in ids)
        ]


class Goal(Section):
    name: str = Field(min_length=1)
    description: str = Field(min_length=1)
    modality: Modality = "text"
    answer_type: AnswerType = "any"


class Subtask(Goal):
    """A goal, with its number of items and where they come from."""

    quota: int = Field(ge=0)
    sources: tuple[Source, ...] = Field(min_length=1)


class Plan(Section):
    """The contents of a plan file. `planner` is the LLM's name, or `none`."""

    format_version: Literal[1] = 1
    requirement: str
    size: int = Field(ge=1)
    planner: str = "none"
    subtasks: tuple[Subtask, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (total := sum(subtask.quota for subtask in self.subtasks)) != self.size:
            raise ValueError(f"the quotas add up to {total}, and the size is {self.size}")
        if len({subtask.name for subtask in self.subtasks}) < len(self.subtasks):
            raise ValueError("two subtasks have the same name")
        return self
