"""Cross-validation by prompt."""

from collections.abc import Sequence

import numpy as np

from gateway_plugin.numeric.arrays import Ints
from trainers.readers.evidence import Item

FOLDS = 5


def prompt_key(prompt: str) -> str:
    """The same for copies of a prompt that differ in case or spacing."""
    return " ".join(prompt.casefold().split())


def prompt_groups(items: Sequence[Item]) -> Ints:
    """One number, counted from 0, for all copies of a prompt with the same image or sound."""
    groups: dict[tuple[str, str], int] = {}
    keys = ((prompt_key(item.prompt), item.media) for item in items)
    return np.array([groups.setdefault(key, len(groups)) for key in keys], np.int64)


def split(items: Sequence[Item], rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Training rows and held-out rows, for each fold. Copies of a prompt stay together."""
    groups = prompt_groups(items)
    fold = rng.permutation(groups.max() + 1)[groups] % FOLDS
    return [(np.flatnonzero(fold != held), np.flatnonzero(fold == held)) for held in range(FOLDS)]
