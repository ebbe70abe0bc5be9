"""Cross-validation by prompt."""

from collections.abc import Sequence

import numpy as np

from gateway_plugin.arrays import Ints

FOLDS = 5


def prompt_key(prompt: str) -> str:
    """The same for copies of a prompt that differ in case or spacing."""
    return " ".join(prompt.casefold().split())


def split(prompts: Sequence[str], rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Training rows and held-out rows, for each fold. Copies of a prompt stay together."""
    groups: dict[str, int] = {}
    group = [groups.setdefault(prompt_key(prompt), len(groups)) for prompt in prompts]
    fold = rng.permutation(len(groups))[group] % FOLDS
    return [(np.flatnonzero(fold != held), np.flatnonzero(fold == held)) for held in range(FOLDS)]
