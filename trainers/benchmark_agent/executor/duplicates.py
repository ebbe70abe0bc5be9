"""Near-duplicates: the same media and answer in much the same words, or the very same text."""

import itertools
from collections import defaultdict

from gateway_plugin.artifacts.artifact import checksum
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.checks import normalized

_SAME_FROM = 0.7

# Pairs of words, each as the number that it got when it was first met.
Shingles = frozenset[int]


class DuplicateFilter:
    """Remembers drafts, to refuse their near-duplicates."""

    def __init__(self) -> None:
        self._texts: set[tuple[str, ...]] = set()
        self._numbers: dict[tuple[int, str, str], int] = defaultdict(itertools.count().__next__)
        self._by_shingle: dict[tuple[str, str, int], list[tuple[Shingles, ...]]] = {}

    def admit(self, draft: Draft) -> bool:
        """Remember the draft, unless it repeats one that was admitted."""
        # The source's file, since two copies of one picture differ once noise is added.
        media = checksum(draft.source.file) if draft.source.file else ""
        parts = [normalized(draft.spoken or draft.question), normalized(draft.context)]
        text = (media, *parts, *sorted(map(normalized, draft.source.choices)))
        shingles = tuple(itertools.starmap(self._shingles, enumerate(parts)))
        answer = normalized(draft.answer)
        keys = [(media, answer, number) for number in _prefix(shingles)]
        alike = {other for key in keys for other in self._by_shingle.get(key, ())}
        if text in self._texts or any(all(map(_near, shingles, other)) for other in alike):
            return False
        self._texts.add(text)
        for key in keys:
            self._by_shingle.setdefault(key, []).append(shingles)
        return True

    def _shingles(self, part: int, text: str) -> Shingles:
        tokens = ["", *(token.strip(",.?!") for token in text.split()), ""]
        return frozenset(self._numbers[part, *pair] for pair in itertools.pairwise(tokens))


def _prefix(parts: tuple[Shingles, ...]) -> list[int]:
    """The shingles to index: two near drafts always share one, so no other pair is compared.

    This is the prefix filter of Chaudhuri et al. (2006). The last met tend to be the rarest.
    """
    numbers = sorted(itertools.chain(*parts), reverse=True)
    return numbers[: len(numbers) - int(_SAME_FROM * len(numbers)) + 1]


def _near(first: Shingles, second: Shingles) -> bool:
    return len(first & second) >= _SAME_FROM * len(first | second)
