"""Shares items out among subtasks that may want the same ones.

This is a maximum flow, found by augmenting paths: it falls short only when no assignment exists.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Shortfall:
    """These subtasks need more between them than all that they can draw on."""

    subtasks: tuple[str, ...]
    needed: int
    available: int

    def __str__(self) -> str:
        names = " and ".join(map(repr, self.subtasks))
        return f"{self.needed} items are needed for {names}, and only {self.available} fit"


@dataclass(frozen=True)
class Allocation(Generic[Key]):
    """The items that each subtask gets, and the quotas that could not be met."""

    taken: dict[str, list[Key]]
    shortfalls: list[Shortfall]


def allocate(quotas: Mapping[str, int], wanted: Mapping[str, Sequence[Key]]) -> Allocation[Key]:
    """Give each subtask its `wanted` items in order, where it can, and no item to two."""
    owner: dict[Key, str] = {}
    unseen = {name: iter(keys) for name, keys in wanted.items()}

    def gain_one(name: str, reached: set[str]) -> bool:
        reached.add(name)
        for key in unseen[name]:
            if key not in owner:
                owner[key] = name
                return True
        for key in wanted[name]:
            # An owner that can get another item gives this one up.
            if owner[key] not in reached and gain_one(owner[key], reached):
                owner[key] = name
                return True
        return False

    stuck: list[set[str]] = []
    for name, quota in quotas.items():
        for _ in range(quota):
            reached: set[str] = set()
            if not gain_one(name, reached):
                stuck = [*(group for group in stuck if not group <= reached), reached]
                break
    shortfalls = [
        Shortfall(
            tuple(name for name in quotas if name in group),
            sum(quotas[name] for name in group),
            len({key for name in group for key in wanted[name]}),
        )
        for group in stuck
    ]
    taken = {name: [key for key in wanted[name] if owner.get(key) == name] for name in quotas}
    return Allocation(taken, shortfalls)
