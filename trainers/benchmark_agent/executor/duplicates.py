"""Near-duplicates: the same media and answer in much the same words, or the very same text."""

import itertools
from collections import defaultdict

from gateway_plugin.artifacts.artifact import checksum
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.checks import plain

_SAME_FROM = 0.7

Shingles = frozenset[tuple[str, ...]]


class Seen:
    def __init__(self) -> None:
        self._texts: set[tuple[str, ...]] = set()
        self._by_answer: dict[tuple[str, str], list[list[Shingles]]] = defaultdict(list)

    def admit(self, draft: Draft) -> bool:
        """Remember the draft, unless it repeats one that was admitted."""
        # The source's file, since two copies of one picture differ once noise is added.
        media = checksum(draft.source.file) if draft.source.file else ""
        parts = [plain(draft.spoken or draft.question), plain(draft.context)]
        text = (media, *parts, *sorted(map(plain, draft.source.choices)))
        shingles = list(map(_shingles, parts))
        alike = self._by_answer[media, plain(draft.answer)]
        if text in self._texts or any(all(map(_near, shingles, other)) for other in alike):
            return False
        self._texts.add(text)
        alike.append(shingles)
        return True


def _shingles(text: str) -> Shingles:
    tokens = ["", *(token.strip(",.?!") for token in text.split()), ""]
    return frozenset(itertools.pairwise(tokens))


def _near(first: Shingles, second: Shingles) -> bool:
    return len(first & second) >= _SAME_FROM * len(first | second)
