"""One pass over prompts: how strongly each shows each concept, and the words that carry it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.profiles.dictionary import mean_pool
from gateway_plugin.profiles.tokens import TokenizedPrompt
from trainers.reports.progress import progress
from trainers.sae.scores import Activations

_WORD = re.compile(r"[^\W\d_]{1,24}|\d{1,24}|\S")
_TOP_WORDS = 8
_PROMPTS_BETWEEN_MERGES = 256
# Keeps a word that was seen once or twice from outranking a common one.
_PRIOR_PROMPTS = 3
_FILLER_WEIGHT = 0.05


@dataclass(frozen=True)
class ConceptStats:
    """Concepts' activations on prompts, and the `words` that most set each off, best first."""

    activations: Activations
    words: list[tuple[str, ...]]


class _WordTally:
    """For each word and concept, the sum over prompts of the word's mean activation."""

    def __init__(self, width: int) -> None:
        self._rows: dict[str, int] = {}
        self._prompts: Counter[int] = Counter()
        self._mass = sparse.csr_array((0, width), dtype=np.float32)
        self._pending: list[tuple[Floats, Ints, Ints]] = []

    def add(self, tokens: TokenizedPrompt, codes: Floats) -> None:
        words = [self._rows.setdefault(word, len(self._rows)) for word in _words(tokens)]
        self._prompts.update(set(words))
        rows = np.array(words, np.int64)
        _, which, repeats = np.unique(rows, return_inverse=True, return_counts=True)
        token, concept = np.divmod(np.flatnonzero(codes > 0), codes.shape[1])
        self._pending.append((codes[token, concept] / repeats[which[token]], rows[token], concept))
        if len(self._pending) >= _PROMPTS_BETWEEN_MERGES:
            self._merge()

    def top_words(self, fewest_prompts: int) -> list[tuple[str, ...]]:
        """Each concept's words, by total activation times mean: common here, rare elsewhere."""
        self._merge()
        words = list(self._rows)
        prompts = np.array([self._prompts[row] for row in range(len(words))])
        worth = np.array([1 if is_content_word(w) else _FILLER_WEIGHT * bool(w) for w in words])
        worth = worth * (prompts >= fewest_prompts)
        rank = sparse.csc_array(self._mass.power(2) * (worth / (prompts + _PRIOR_PROMPTS))[:, None])
        rank.eliminate_zeros()
        return [
            tuple(words[row] for row in strongest(rank, concept, _TOP_WORDS))
            for concept in range(rank.shape[1])
        ]

    def _merge(self) -> None:
        if self._pending:
            values, rows, concepts = map(np.concatenate, zip(*self._pending, strict=True))
            self._mass.resize((len(self._rows), self._mass.shape[1]))
            self._mass += sparse.csr_array((values, (rows, concepts)), self._mass.shape)
            self._pending.clear()


def collect_stats(
    prompts: Sequence[TokenizedPrompt],
    codes: Iterable[tuple[int, Floats]],
    width: int,
    fewest_prompts: int = 1,
) -> ConceptStats:
    """Summarise `codes`: each prompt's index and its tokens x concepts, in any order.

    A word must occur in `fewest_prompts` to describe a concept.
    """
    tally = _WordTally(width)
    rows = {}
    with progress("finding concepts", len(prompts)) as advance:
        for index, own in codes:
            rows[index] = sparse.csr_array(mean_pool(own)[None])
            tally.add(prompts[index], own)
            advance(1)
    activations = sparse.vstack([rows[index] for index in range(len(prompts))], "csr")
    return ConceptStats(activations, tally.top_words(fewest_prompts))


def strongest(columns: sparse.csc_array, concept: int, count: int) -> Ints:
    """The rows with the largest stored values in a concept's column."""
    own = slice(*columns.indptr[concept : concept + 2])
    rows: Ints = columns.indices[own][np.argsort(-columns.data[own], kind="stable")[:count]]
    return rows


def _words(tokens: TokenizedPrompt) -> list[str]:
    """The whole word of each kept token."""
    word_at = [""] * len(tokens.text)
    for word in _WORD.finditer(tokens.text):
        word_at[word.start() : word.end()] = [word[0].lower()] * len(word[0])
    return [word_at[end - 1] for end in tokens.spans[tokens.kept, 1].tolist()]


def is_content_word(word: str) -> bool:
    return len(word) > 1 and word.isalpha() and word not in ENGLISH_STOP_WORDS
