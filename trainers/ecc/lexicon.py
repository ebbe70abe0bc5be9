"""Fits the static encoder's lexical half to a set of prompts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store, open_verified
from gateway_plugin.errors import NotFound
from gateway_plugin.routing.static_encoder import StaticEncoder, Table, Term, Vocabulary

_MOST_TERMS = 16_000
_MOST_PROMPTS = 20_000
_DIMENSIONS = 96


def starter_vocabulary() -> Vocabulary:
    for artifact in Store().versions(ROUTER):
        if artifact.starter:
            return open_verified(artifact, Vocabulary.load)
    raise NotFound("the starter router, which holds the token table, is missing: reinstall Assay")


def fit_static_encoder(vocabulary: Vocabulary, prompts: Sequence[str]) -> StaticEncoder:
    """A truncated SVD of TF-IDF, with the IDF folded into the projection. It sees no outcomes."""
    distinct = list(dict.fromkeys(prompts))
    documents = [vocabulary.terms(text) for text in distinct[:: len(distinct) // _MOST_PROMPTS + 1]]
    counts: Counter[Term] = Counter()
    for tokens, pairs in documents:
        counts.update(tokens)
        counts.update(pairs)
    kept = [(term, count) for term, count in counts.most_common(_MOST_TERMS) if count > 1]
    column = {term: place for place, (term, _) in enumerate(kept)}
    idf = 1 + np.log(len(documents) / np.array([count for _, count in kept], np.float32))

    present = [
        np.array([column[term] for term in (*tokens, *pairs) if term in column], np.int32)
        for tokens, pairs in documents
    ]
    places, starts = np.concatenate(present), np.cumsum([0, *map(len, present)])
    tf_idf = normalize(sparse.csr_array((idf[places], places, starts), (len(present), len(kept))))
    rank = min(_DIMENSIONS, *tf_idf.shape)
    axes = randomized_svd(tf_idf, rank, n_iter=2, random_state=0)[2]
    terms = np.array([(term, -1) if isinstance(term, int) else term for term in column], np.int32)
    return StaticEncoder(vocabulary, terms, Table.quantize(axes.T * idf[:, None]))
