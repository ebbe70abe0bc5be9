"""Finds the parts of the pool that are about a topic, by sentence embeddings."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Floats
from trainers.benchmark_agent.cards import as_words
from trainers.benchmark_agent.pool import Dataset, Pool, subset_of
from trainers.readers import Question
from trainers.reports.progress import note

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

# Cosines under the default encoder.
RELEVANT = 0.42
_RELEVANT_ITEM = 0.4
_NEAR_THE_BEST = 0.85
_ITEM_TOKENS = 48

Embed = Callable[[Sequence[str]], Floats]


@dataclass(frozen=True)
class Match:
    """A whole data set, or only some of its `subsets` or `items`."""

    dataset: str
    similarity: float
    subsets: tuple[str, ...] | None = None
    items: tuple[str, ...] | None = None


@functools.cache
def load_encoder(name: str) -> Embed:
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise InvalidInput(f"cannot load {name!r}: {str(error).splitlines()[0]}") from error
    model.max_seq_length = _ITEM_TOKENS
    return lambda texts: np.asarray(model.encode(list(texts), normalize_embeddings=True))


class Search:
    """Searches the pool by its cards or its items, and caches the embeddings."""

    def __init__(self, pool: Pool, embed: Embed) -> None:
        self.pool = pool
        self._embed = embed
        self._vectors: dict[str, Floats] = {}

    def by_cards(self, topic: str, modalities: Collection[str], wide: bool = False) -> list[Match]:
        """Every data set of these modalities, the nearest first.

        Each is narrowed to the subsets that fit best, or with `wide` to all that fit at all.
        """
        matches = [self._match(topic, dataset, wide) for dataset in self._having(modalities)]
        return sorted(matches, key=lambda match: -match.similarity)

    def _match(self, topic: str, dataset: Dataset, wide: bool) -> Match:
        about = dataset.card.description
        whole = float(self._similarities(topic, [about, *about.split(". ")]).max())
        names = np.array([name for name in dataset.subsets if name])
        if len(names) < 2:
            return Match(dataset.name, whole)
        # A subset called Religion is one thing in a set on bias, and another in one on myths.
        labels = [as_words(name) for name in names]
        in_context = [f"{label}. {about}" for label in labels]
        own = (self._similarities(topic, labels) + self._similarities(topic, in_context)) / 2
        best = max(whole, float(own.max()))
        said = set(topic.casefold().split())
        named = np.array([set(label.casefold().split()) <= said for label in labels])
        if whole >= RELEVANT if wide else whole == best and not named.any():
            return Match(dataset.name, best)
        near = own >= min(RELEVANT if wide else 1, _NEAR_THE_BEST * best)
        kept = named if named.any() and not wide else named | near
        return Match(dataset.name, best, tuple(names[kept].tolist()) or None)

    def by_items(self, topic: str, modalities: Collection[str]) -> list[Match]:
        """The items that are themselves about the topic. This reads the whole pool."""
        found: dict[str, dict[str, float]] = defaultdict(dict)
        for dataset in self._having(modalities):
            texts = [_search_text(item) for item in dataset.items]
            if texts[0] not in self._vectors:
                note(f"Searching the {len(texts):,} items of {dataset.name}")
            for item, near in zip(dataset.items, self._similarities(topic, texts), strict=True):
                if near >= _RELEVANT_ITEM:
                    found[dataset.name][item.id] = float(near)
        return [
            Match(name, float(np.mean(list(near.values()))), items=tuple(near))
            for name, near in found.items()
        ]

    def _having(self, modalities: Collection[str]) -> list[Dataset]:
        datasets = self.pool.values()
        return [one for one in datasets if any(item.modality in modalities for item in one.items)]

    def _similarities(self, topic: str, texts: Sequence[str]) -> Floats:
        if new := [text for text in dict.fromkeys([topic, *texts]) if text not in self._vectors]:
            self._vectors.update(zip(new, self._embed(new), strict=True))
        return np.array([self._vectors[text] @ self._vectors[topic] for text in texts])


def relevant(matches: Sequence[Match]) -> list[Match]:
    """The matches that fit, and are not far behind the best."""
    best = max((match.similarity for match in matches), default=0.0)
    return [match for match in matches if match.similarity >= max(RELEVANT, _NEAR_THE_BEST * best)]


def _search_text(item: Question) -> str:
    """The text to embed for an item. For a picture or a recording, only its answer tells."""
    if item.file:
        return f"{item.answers[0]}. {as_words(subset_of(item))}"
    return f"{item.question} {item.context}"
