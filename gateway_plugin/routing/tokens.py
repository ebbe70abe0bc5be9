"""Fast tokenization for the static encoder: one dictionary look-up for each word."""

import re
import struct
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.numeric.arrays import Ints
from gateway_plugin.routing.encoder import excerpt

_TOKENIZER = "tokenizer.json"
_PART = re.compile(r"\w+|.")
_CACHED_WORDS = 80_000
_CACHED_WORD_CHARS = 32

# Layout and case say what kind of request a text is, and an uncased tokenizer drops both. They
# are put back as ids that BERT's vocabulary leaves unused.
MARKS = (1, 2, 3, 4)
_pack = struct.Struct("<H").pack
_START, _END, _NEWLINE, _CAPITAL = map(_pack, MARKS)
_MARK_OF = {"\x02": _START, "\x03": _END, "\x04": _NEWLINE}

# A term is a token's id, or a number from `_FIRST_PAIR` up that a pair of tokens hashes to.
# These are arrays, since numpy would turn a scalar into one at each use.
_FIRST_PAIR = np.array(1 << 16, np.uint32)
_PAIR_BUCKETS = np.array(458_747, np.uint32)
TERMS = int(_FIRST_PAIR + _PAIR_BUCKETS)
_PAST_TERMS = np.array([TERMS])


class CachedTokenizer(dict[str, bytes]):
    """A bounded cache in front of a WordPiece tokenizer, from words to their 16-bit ids.

    It starts with the vocabulary's whole words. Threads may share it.
    """

    def __init__(self, definition: str) -> None:
        self._definition = definition
        self._tokenizer = Tokenizer.from_str(definition)
        self._pieces = self._tokenizer.model.tokenize
        whole = self._tokenizer.get_vocab().items()
        self.update({word: _pack(n) for word, n in whole if word.isascii() and word.isalnum()})

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        return cls(artifact.file(_TOKENIZER).read_text(encoding="utf-8"))

    def save(self, folder: Path) -> None:
        (folder / _TOKENIZER).write_text(self._definition, encoding="utf-8")

    def terms(self, text: str) -> tuple[Ints, Ints]:
        """The distinct tokens of `text`, and those together with its distinct pairs of tokens."""
        text = f"\x02 {excerpt(text)} \x03".replace("\n", " \x04 ")
        # The tokens are the same either way, but a bare word is more often in the cache.
        text = text.replace(".", " . ").replace(",", " , ").replace("?", " ? ")
        packed = b"".join(map(self.__getitem__, text.split()))
        # Reading four bytes at every second byte gives each pair of neighbours as one number.
        pairs = np.ndarray(len(packed) // 2 - 1, "<u4", packed, 0, (2,)) % _PAIR_BUCKETS
        pairs += _FIRST_PAIR
        terms = np.concatenate((np.frombuffer(packed, "<u2"), pairs, _PAST_TERMS), dtype=np.intp)
        # This is `np.unique`, with which a routing decision is 10% slower.
        terms.sort()
        terms = terms[:-1][terms[:-1] != terms[1:]]
        return terms[: terms.searchsorted(1 << 16)], terms

    def __missing__(self, word: str) -> bytes:
        if word.isascii() and word.isalnum():
            if word[0].isupper():
                packed = _CAPITAL + self[word.lower()]
            else:
                # Such a word needs no normaliser, and skipping it is several times faster.
                packed = b"".join([_pack(piece.id) for piece in self._pieces(word.lower())])
        elif word in _MARK_OF:
            packed = _MARK_OF[word]
        elif len(parts := _PART.findall(word)) > 1:
            packed = b"".join(map(self.__getitem__, parts))
        else:
            ids = self._tokenizer.encode(without_surrogates(word), add_special_tokens=False).ids
            packed = _CAPITAL * word[0].isupper() + b"".join(map(_pack, ids))
        if len(word) <= _CACHED_WORD_CHARS:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = packed
        return packed


def without_surrogates(text: str) -> str:
    """`text` without lone surrogates, which JSON can carry and tokenizers refuse."""
    return text.encode(errors="replace").decode()
