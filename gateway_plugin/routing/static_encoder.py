"""The default encoder: two table look-ups in place of a transformer.

One half of the vector is the sum of the prompt's token vectors, which carries its subject. The
other is a projection of its TF-IDF over tokens and token pairs, which carries its form.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors.numpy import save_file

from gateway_plugin.arrays import Floats, Ints
from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.routing.encoder import excerpt
from gateway_plugin.routing.tokens import Tokens

_TOKENIZER = "tokenizer.json"
_TOKEN_TABLE = "tokens.safetensors"
_LEXICON = "lexicon.safetensors"
_TYPICAL_CHARS = 200
_LENGTH_WEIGHT = 0.1

Term = int | tuple[int, int]


@dataclass(frozen=True)
class Table:
    """Rows of int8, each with its own scale."""

    codes: Ints
    scales: Floats

    @classmethod
    def quantize(cls, rows: Floats) -> Self:
        scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / 127
        codes = np.ascontiguousarray(np.rint(rows / scales), np.int8)
        return cls(codes, scales.astype(np.float32))

    def rows(self) -> Floats:
        return np.multiply(self.codes, self.scales, dtype=np.float32)


@dataclass(frozen=True)
class Vocabulary:
    """The pretrained part, which is the same in every artifact: a vector for each token."""

    tokens: Tokens
    vectors: Table

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        definition = artifact.file(_TOKENIZER).read_text(encoding="utf-8")
        return cls(Tokens(definition), Table(**artifact.tensors(_TOKEN_TABLE)))

    def save(self, folder: Path) -> None:
        (folder / _TOKENIZER).write_text(self.tokens.definition, encoding="utf-8")
        save_file(vars(self.vectors), folder / _TOKEN_TABLE)

    def terms(self, text: str) -> tuple[set[int], set[tuple[int, int]]]:
        """The distinct tokens of `text`, and its distinct pairs of neighbouring tokens."""
        ids = self.tokens.of(excerpt(text))
        return set(ids), set(pairwise(ids))


class StaticEncoder:
    """`projection` has a row for each of the `terms`: two token ids, or one and then -1."""

    name: ClassVar[str] = "static"
    blocking: ClassVar[bool] = False

    def __init__(self, vocabulary: Vocabulary, terms: Ints, projection: Table) -> None:
        self._vocabulary, self._terms, self._projection = vocabulary, terms, projection
        self._token_rows = vocabulary.vectors.rows()
        # Row 0 is zero, and stands for every term that training did not keep.
        self._term_rows = np.pad(projection.rows(), ((1, 0), (0, 0)))
        self._row_of: dict[object, int] = {
            first if second < 0 else (first, second): row
            for row, (first, second) in enumerate(terms.tolist(), 1)
        }

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        lexicon = artifact.tensors(_LEXICON)
        return cls(Vocabulary.load(artifact), lexicon.pop("terms"), Table(**lexicon))

    def save(self, folder: Path) -> None:
        self._vocabulary.save(folder)
        save_file({"terms": self._terms, **vars(self._projection)}, folder / _LEXICON)

    def encode(self, text: str) -> Floats:
        tokens, pairs = self._vocabulary.terms(text)
        rows = list(filter(None, map(self._row_of.get, (*tokens, *pairs)))) or [0]
        subject = np.add.reduce(self._token_rows.take(list(tokens), 0))
        form = np.add.reduce(self._term_rows.take(rows, 0))
        subject *= (2 * float(subject.dot(subject)) + 1e-12) ** -0.5
        form *= (2 * float(form.dot(form)) + 1e-12) ** -0.5
        length = _LENGTH_WEIGHT * math.log(min(len(text) + 1, 4096) / _TYPICAL_CHARS)
        return np.concatenate((subject, form, (length,)), dtype=np.float32)
