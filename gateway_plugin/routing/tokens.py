"""Token ids at the price of a dictionary look-up for each word."""

import re
from itertools import chain
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.routing.encoder import excerpt

_TOKENIZER = "tokenizer.json"
_WORD = re.compile(r"\w+|\S|\n")
_CACHED_WORDS = 50_000
_CACHED_WORD_CHARS = 32

# Layout and case say what kind of request a text is, and an uncased tokenizer drops both. They
# are put back as ids that BERT's vocabulary leaves unused.
START, END, NEWLINE, CAPITAL = MARKS = (1, 2, 3, 4)


class Tokens(dict[str, tuple[int, ...]]):
    """A bounded cache of words in front of a WordPiece tokenizer. Threads may share it."""

    def __init__(self, definition: str) -> None:
        self._definition = definition
        self._tokenizer = Tokenizer.from_str(definition)
        self._pieces = self._tokenizer.model.tokenize

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        return cls(artifact.file(_TOKENIZER).read_text(encoding="utf-8"))

    def save(self, folder: Path) -> None:
        (folder / _TOKENIZER).write_text(self._definition, encoding="utf-8")

    def __missing__(self, word: str) -> tuple[int, ...]:
        if word == "\n":
            ids = [NEWLINE]
        elif word.isascii() and word.isalnum():
            # Such a word needs no normaliser, and skipping it is several times faster.
            ids = [piece.id for piece in self._pieces(word.lower())]
        else:
            ids = self._tokenizer.encode(encodable(word), add_special_tokens=False).ids
        found = (CAPITAL, *ids) if word[0].isupper() else tuple(ids)
        if len(word) <= _CACHED_WORD_CHARS:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = found
        return found

    def of(self, text: str) -> list[int]:
        words = _WORD.findall(excerpt(text))
        return [START, *chain.from_iterable(map(self.__getitem__, words)), END]


def encodable(text: str) -> str:
    """`text` without lone surrogates, which JSON can carry and tokenizers refuse."""
    return text.encode(errors="replace").decode()
