"""The default encoder: two table look-ups in place of a transformer.

One half of the vector is the sum of the prompt's token vectors, which carries its subject. The
other is a projection of its TF-IDF over tokens and token pairs, which carries its form.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors.numpy import save_file

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.encoder import READ_CHARS
from gateway_plugin.routing.language import LanguageCheck
from gateway_plugin.routing.tokens import TERMS, CachedTokenizer

_TOKEN_TABLE = "tokens.safetensors"
_LEXICON = "lexicon.safetensors"
_TYPICAL_CHARS = 200
_LENGTH_WEIGHT = 0.1


@dataclass(frozen=True)
class Int8Table:
    """Int8 rows, each with its own scale. They stay int8, since cache misses cost most."""

    codes: Ints
    scales: Floats

    @classmethod
    def quantize(cls, rows: Floats) -> Self:
        scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / 127
        codes = np.ascontiguousarray(np.rint(rows / scales), np.int8)
        return cls(codes, scales[:, 0].astype(np.float32))

    def total(self, rows: Ints) -> Floats:
        # With indexing in place of `take`, a routing decision is 9% slower.
        total: Floats = self.scales[rows].dot(self.codes.take(rows, 0))
        return total


@dataclass(frozen=True)
class Vocabulary:
    """The static encoder's pretrained part, the same in every artifact.

    Each token has a vector, and a frequency in `english` and in `foreign` text.
    """

    tokens: CachedTokenizer
    vectors: Int8Table
    english: Floats
    foreign: Floats

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        tokens = CachedTokenizer.load(artifact)
        arrays = artifact.tensors(_TOKEN_TABLE)
        vectors = Int8Table(arrays["codes"], arrays["scales"])
        return cls(tokens, vectors, arrays["english"], arrays["foreign"])

    def save(self, folder: Path) -> None:
        frequencies = {"english": self.english, "foreign": self.foreign}
        arrays = {name: array.astype(np.float32) for name, array in frequencies.items()}
        save_file(arrays | vars(self.vectors), folder / _TOKEN_TABLE)


class StaticEncoder:
    """Embeds prompts by look-up. `projection` has a row for each of the kept `terms`."""

    name: ClassVar[str] = "static"
    blocking: ClassVar[bool] = False

    def __init__(
        self, vocabulary: Vocabulary, language: LanguageCheck, terms: Ints, projection: Int8Table
    ) -> None:
        self._vocabulary, self._language = vocabulary, language
        self._terms, self._projection = terms, projection
        # Terms that training did not keep share a last row of zeros.
        self._term_rows = Int8Table(
            np.pad(projection.codes, ((0, 1), (0, 0))), np.pad(projection.scales, (0, 1))
        )
        self._row_of = np.full(TERMS, len(terms))
        self._row_of[terms] = np.arange(len(terms))
        self.subject_size: int = vocabulary.vectors.codes.shape[1]
        self._size = self.subject_size + projection.codes.shape[1] + 1

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        vocabulary, lexicon = Vocabulary.load(artifact), artifact.tensors(_LEXICON)
        language = LanguageCheck.load(artifact, vocabulary.tokens)
        return cls(vocabulary, language, lexicon.pop("terms"), Int8Table(**lexicon))

    def save(self, folder: Path) -> None:
        self._vocabulary.save(folder)
        self._language.save(folder)
        save_file({"terms": self._terms, **vars(self._projection)}, folder / _LEXICON)

    def encode(self, text: str) -> Floats:
        tokens, terms = self._vocabulary.tokens.terms(text)
        vector = np.zeros(self._size, np.float32)
        if self._language.is_foreign(tokens):
            return vector
        vector[: self.subject_size] = _half_unit(self._vocabulary.vectors.total(tokens))
        vector[self.subject_size : -1] = _half_unit(self._term_rows.total(self._row_of[terms]))
        vector[-1] = _LENGTH_WEIGHT * math.log(min(len(text) + 1, READ_CHARS) / _TYPICAL_CHARS)
        return vector


def _half_unit(total: Floats) -> Floats:
    """Scale to half of a unit vector's squared length."""
    scale: float = (2 * float(total.dot(total)) + 1e-12) ** -0.5
    return total * scale
