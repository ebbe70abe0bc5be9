"""Fits the static encoder's lexical half to a set of prompts."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gateway_plugin.arrays import Floats
from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store, open_verified
from gateway_plugin.errors import NotFound
from gateway_plugin.routing.language import Language
from gateway_plugin.routing.static_encoder import StaticEncoder, Table, Vocabulary
from gateway_plugin.routing.tokens import Tokens

_MOST_TERMS = 16_000
_MOST_PROMPTS = 20_000
_DIMENSIONS = 96
_SEEN_BOOST = 2.0
_ODDS_OF_ONE_TOKEN = (0.01, 20.0)

_Term = int | tuple[int, int]


def starter_vocabulary() -> Vocabulary:
    for artifact in Store().versions(ROUTER):
        if artifact.starter:
            return open_verified(artifact, Vocabulary.load)
    raise NotFound("the starter router, which holds the token table, is missing: reinstall Assay")


def fit_static_encoder(vocabulary: Vocabulary, prompts: Sequence[str]) -> StaticEncoder:
    """A truncated SVD of TF-IDF, with the IDF folded into the projection. It sees no outcomes."""
    documents = [vocabulary.tokens.of(text) for text in _sample(prompts)]
    counts: Counter[_Term] = Counter()
    for ids in documents:
        counts.update(_terms(ids))
    kept = [(term, count) for term, count in counts.most_common(_MOST_TERMS) if count > 1]
    column = {term: place for place, (term, _) in enumerate(kept)}
    idf = 1 + np.log(len(documents) / np.array([count for _, count in kept], np.float32))

    present = [
        np.array([column[term] for term in _terms(ids) if term in column], np.int32)
        for ids in documents
    ]
    places, starts = np.concatenate(present), np.cumsum([0, *map(len, present)])
    tf_idf = normalize(sparse.csr_array((idf[places], places, starts), (len(present), len(kept))))
    rank = min(_DIMENSIONS, *tf_idf.shape)
    axes = randomized_svd(tf_idf, rank, n_iter=2, random_state=0)[2]
    terms = np.array([(term, -1) if isinstance(term, int) else term for term in column], np.int32)
    projection = Table.quantize(axes.T * idf[:, None])
    return StaticEncoder(vocabulary, fit_language(vocabulary, prompts), terms, projection)


def fit_language(vocabulary: Vocabulary, prompts: Sequence[str]) -> Language:
    seen = token_frequencies(vocabulary.tokens, prompts, len(vocabulary.english))
    # The larger of the two, so that a language counts as known even from a few of the prompts.
    known = np.maximum(vocabulary.english, _SEEN_BOOST * seen)
    odds = np.clip(vocabulary.foreign / known, *_ODDS_OF_ONE_TOKEN)
    foreignness = np.where(vocabulary.foreign > 0, np.log(odds), 0)
    return Language(vocabulary.tokens, foreignness.astype(np.float16))


def token_frequencies(tokens: Tokens, prompts: Sequence[str], size: int) -> Floats:
    """Each prompt counts a token once."""
    distinct = [token for text in _sample(prompts) for token in set(tokens.of(text))]
    return np.bincount(distinct, minlength=size) / len(distinct)


def _terms(ids: list[int]) -> list[_Term]:
    return [*set(ids), *set(pairwise(ids))]


def _sample(prompts: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(prompts))
    return distinct[:: len(distinct) // _MOST_PROMPTS + 1]
