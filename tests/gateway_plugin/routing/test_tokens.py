from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.routing import tokens as module
from gateway_plugin.routing.tokens import MARKS, CachedTokenizer


@pytest.fixture(scope="module")
def definition(tmp_path_factory):
    starter = Store(tmp_path_factory.mktemp("store")).versions(ROUTER)[-1]
    return starter.file("tokenizer.json").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def both(definition):
    return CachedTokenizer(definition), Tokenizer.from_str(definition)


@given(st.text("abeinrstZQé中_09 .,'(\t", max_size=80))
def test_the_cache_gives_the_tokenizer_s_own_tokens(both, text):
    cached, plain = both
    expected = set(plain.encode(text, add_special_tokens=False).ids)
    assert set(cached.terms(text)[0].tolist()) - set(MARKS) == expected


def test_each_distinct_pair_of_neighbours_is_one_term(both):
    words = ["start", "to", "be", "or", "not", "to", "be", "end"]
    tokens, terms = both[0].terms(" ".join(words[1:-1]))
    assert len(terms) - len(tokens) == len(set(pairwise(words)))


def test_case_and_layout_leave_a_trace(both):
    found = [both[0].terms(text)[1] for text in ("to be", "To be", "to\nbe")]
    assert not any(np.array_equal(*pair) for pair in pairwise(found))


def test_the_cache_is_bounded(definition, monkeypatch):
    monkeypatch.setattr(module, "_CACHED_WORDS", 50)
    tokens = CachedTokenizer(definition)
    tokens.terms(" ".join(map(str, range(500))) + " " + "x" * 99)
    assert 0 < len(tokens) <= 50
    assert "x" * 99 not in tokens
