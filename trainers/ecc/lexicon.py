"""Fits the static encoder's lexical half to a set of prompts."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store, open_verified
from gateway_plugin.errors import NotFound
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.language import LanguageCheck
from gateway_plugin.routing.static_encoder import Int8Table, StaticEncoder, Vocabulary
from gateway_plugin.routing.tokens import CachedTokenizer

_MOST_TERMS = 14_000
_MOST_PROMPTS = 20_000
_DIMENSIONS = 96
_SEEN_BOOST = 2.0
_ODDS_OF_ONE_TOKEN = (0.01, 20.0)


def starter_vocabulary() -> Vocabulary:
    for artifact in Store().versions(ROUTER):
        if artifact.starter:
            return open_verified(artifact, Vocabulary.load)
    raise NotFound("the starter router, which holds the token table, is missing: reinstall Assay")


def fit_static_encoder(vocabulary: Vocabulary, prompts: Sequence[str]) -> StaticEncoder:
    """A truncated SVD of TF-IDF, with the IDF folded into the projection. It sees no outcomes."""
    documents = [vocabulary.tokens.terms(text)[1] for text in _sample(prompts)]
    present, starts = np.concatenate(documents), np.cumsum([0, *map(len, documents)])
    counts = np.bincount(present)
    terms = np.argsort(-counts, kind="stable")[:_MOST_TERMS]
    terms = terms[counts[terms] >= min(2, len(documents))].astype(np.int32)
    idf = 1 + np.log(len(documents) / counts[terms], dtype=np.float32)
    found = sparse.csr_array((np.ones(len(present), np.float32), present, starts))
    tf_idf = normalize(found[:, terms] @ sparse.diags_array(idf))
    rank = min(_DIMENSIONS, *tf_idf.shape)
    axes = randomized_svd(tf_idf, rank, n_iter=2, random_state=0)[2]
    projection = Int8Table.quantize(axes.T * idf[:, None])
    return StaticEncoder(vocabulary, fit_language(vocabulary, prompts), terms, projection)


def fit_language(vocabulary: Vocabulary, prompts: Sequence[str]) -> LanguageCheck:
    seen = token_frequencies(vocabulary.tokens, prompts, len(vocabulary.english))
    # The larger of the two, so that a language counts as known even from a few of the prompts.
    known = np.maximum(vocabulary.english, _SEEN_BOOST * seen)
    odds = np.clip(vocabulary.foreign / known, *_ODDS_OF_ONE_TOKEN)
    foreignness = np.where(vocabulary.foreign > 0, np.log(odds), 0)
    return LanguageCheck(vocabulary.tokens, foreignness)


def token_frequencies(tokens: CachedTokenizer, prompts: Sequence[str], size: int) -> Floats:
    """The frequency of each token, counted once a prompt."""
    distinct = np.concatenate([tokens.terms(text)[0] for text in _sample(prompts)])
    return np.bincount(distinct, minlength=size) / len(distinct)


def _sample(prompts: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(prompts))
    return distinct[:: len(distinct) // _MOST_PROMPTS + 1]
