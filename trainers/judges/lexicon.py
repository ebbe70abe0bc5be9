"""Builds the lexicon from a network's word vectors and the training text."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from gateway_plugin.judging.lexicon import Lexicon
from gateway_plugin.judging.text import words
from gateway_plugin.numeric.arrays import Floats
from trainers.judges.rows import Row


def build_lexicon(tokenizer: Tokenizer, table: Floats, rows: Sequence[Row]) -> Lexicon:
    # SentencePiece and byte-level vocabularies mark the start of a word; WordPiece, the rest.
    places = {
        word: place
        for token, place in sorted(tokenizer.get_vocab().items())
        if place < len(table) and words(word := token.lstrip("▁Ġ")) == [word]
    }
    texts = {text for row in rows for text in (row.query, row.output)}
    counts = Counter(word for text in texts for word in set(words(text)))
    seen = np.array([counts[word] for word in places])
    rarities = 1 - np.log1p(seen) / np.log1p(len(texts))
    vectors = table[list(places.values())]
    vectors = np.rint(127 * vectors / np.abs(vectors).max(1, keepdims=True).clip(1e-9))
    return Lexicon(list(places), vectors.astype(np.int8), rarities.astype(np.float32))
