"""Static word vectors and word rarities, for similarity with no network."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import orjson
from safetensors.numpy import save_file

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.judging.text import FUNCTION_WORDS
from gateway_plugin.numeric.arrays import Floats, Ints

WORDS_FILE, VECTORS_FILE = "lexicon.json", "lexicon.safetensors"


class Lexicon:
    """Each word's int8 vector, and its rarity in 0..1. An unlisted word has a rarity of 1."""

    def __init__(self, words: Sequence[str], vectors: Ints, rarities: Floats) -> None:
        self._words, self._vectors, self._rarities = words, vectors, rarities
        self._rows = {word: row for row, word in enumerate(words) if word not in FUNCTION_WORDS}
        self._rarity: dict[str, float] = dict(zip(words, rarities.tolist(), strict=True))

    @classmethod
    def load(cls, artifact: Artifact) -> "Lexicon":
        return cls(artifact.json(WORDS_FILE), **artifact.tensors(VECTORS_FILE))

    def save(self, folder: Path) -> None:
        (folder / WORDS_FILE).write_bytes(orjson.dumps(self._words))
        save_file({"vectors": self._vectors, "rarities": self._rarities}, folder / VECTORS_FILE)

    def rarity(self, word: str) -> float:
        return self._rarity.get(word, 1.0)

    def meaning(self, words: Iterable[str]) -> Floats:
        """The text's embedding: a unit vector, or zeros where no word is known."""
        rows = [row for word in words if (row := self._rows.get(word)) is not None]
        total: Floats = self._rarities[rows] @ self._vectors[rows]
        return total / max(float(total @ total) ** 0.5, 1e-9)
