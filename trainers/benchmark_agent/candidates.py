"""The items that a subtask can be made from, in the order that it takes them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.plan import Goal, Source, Step
from trainers.benchmark_agent.pool import Pool
from trainers.benchmark_agent.tools import TOOLS

Key = tuple[str, str]


@dataclass(frozen=True)
class Candidate:
    """A pool item, and the steps that would make it an item of a subtask."""

    draft: Draft
    steps: tuple[Step, ...]


def output_modality(modality: str, steps: Sequence[Step]) -> str | None:
    """The modality after these steps, or None if one of them cannot take what it would get."""
    for step in steps:
        tool = TOOLS[step.tool]
        if tool.takes not in (None, modality):
            return None
        modality = tool.gives or modality
    return modality


def candidate_items(
    goal: Goal, sources: Sequence[Source], pool: Pool, seed: int
) -> dict[Key, Candidate]:
    """The goal's candidates, shuffled. An item in several sources gets the steps of one."""
    candidates = [
        Candidate(Draft.of(source.dataset, item), source.steps)
        for source in sources
        for item in source.select(pool)
        if output_modality(item.modality, source.steps) == goal.modality
    ]
    random.Random(f"{seed} {goal.name}").shuffle(candidates)
    # A file may repeat an id, so the key has the row's place too.
    return {(one.draft.source.row.where, one.draft.source.id): one for one in candidates}
