"""Builds the static encoder's pretrained tables. Only the starter's build runs this."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.static_encoder import Int8Table, Vocabulary
from gateway_plugin.routing.tokens import MARKS, CachedTokenizer
from trainers.ecc.lexicon import token_frequencies

_TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
_MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
_DIMENSIONS = 144
_BATCH = 1024


def build_vocabulary(english_prompts: Sequence[str]) -> Vocabulary:
    tokenizer = AutoTokenizer.from_pretrained(_TEACHER).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokens, ids = CachedTokenizer(tokenizer.to_str()), tokenizer.get_vocab()
    pieces = sorted(ids, key=ids.get)
    seen = token_frequencies(tokens, english_prompts, len(pieces))

    vectors = _token_vectors(len(pieces), ids["[CLS]"], ids["[SEP]"])
    seen[list(MARKS)] = 0
    # From the mean of English text, a prompt's direction is its subject and not its grammar.
    vectors -= np.average(vectors, axis=0, weights=seen).astype(np.float32)
    vectors[list(MARKS)] = 0
    axes = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :_DIMENSIONS]

    # BERT lists its whole words by frequency, which covers those that the prompts lack.
    words = _zipf(piece.isascii() and piece.isalpha() and len(piece) > 3 for piece in pieces)
    english = 0.8 * seen / seen.sum() + 0.2 * words + 1e-7
    foreign = _foreign_frequencies(tokens, pieces, english)
    return Vocabulary(tokens, Int8Table.quantize(vectors @ axes), english, foreign)


def _token_vectors(size: int, start: int, end: int) -> Floats:
    """The teacher's embedding of each token as a sentence of its own."""
    model = AutoModel.from_pretrained(_TEACHER).eval()
    sentences = torch.tensor([[start, token, end] for token in range(size)])
    with torch.no_grad():
        means = [
            model(batch).last_hidden_state.mean(dim=1) for batch in torch.split(sentences, _BATCH)
        ]
    return torch.cat(means).numpy()


def _foreign_frequencies(tokens: CachedTokenizer, pieces: list[str], english: Floats) -> Floats:
    """How often each token comes up in other languages; 0 for digits and signs.

    Multilingual BERT's words, which it lists by frequency, stand in for text in those languages.
    """

    def is_foreign(word: str) -> bool:
        if not (word.isalpha() and word.islower() and len(word) > 1):
            return False
        first, *rest = _word_ids(tokens, word)
        return bool(rest) or not word.isascii() or (len(word) < 5 and english[first] < 3e-5)

    ids = AutoTokenizer.from_pretrained(_MULTILINGUAL).get_vocab()
    words = sorted(ids, key=ids.get)
    frequencies = np.full(len(pieces), 1e-7)
    for word, weight in zip(words, _zipf(map(is_foreign, words)), strict=True):
        if weight:
            frequencies[_word_ids(tokens, word)] += weight
    frequencies /= frequencies.sum()
    letters = np.array([piece.removeprefix("##").isalpha() for piece in pieces])
    frequencies[letters & ~np.array([piece.isascii() for piece in pieces])] += 1e-4
    frequencies[~letters] = 0
    frequencies[pieces.index("[UNK]")] = 1e-2
    return frequencies


def _word_ids(tokens: CachedTokenizer, word: str) -> Ints:
    return np.frombuffer(tokens[word], "<u2")


def _zipf(listed: Iterable[bool]) -> Floats:
    """Frequencies for the chosen entries of a list that is in order of frequency."""
    chosen = np.array(list(listed))
    weights: Floats = chosen / (np.cumsum(chosen) + 100)
    weights /= weights.sum()
    return weights
