import io
import itertools
import tracemalloc

import numpy as np
import pytest

from gateway_plugin.profiles.dictionary import normalize
from trainers.sae.fitting import BATCH_TOKENS, fit_dictionary
from trainers.sae.state_cache import StateCache


def mixtures(directions, rng):
    """Each token is the sum of two of the directions."""
    while True:
        chosen = rng.integers(len(directions), size=(BATCH_TOKENS, 2))
        amounts = rng.uniform(0.5, 1.5, (BATCH_TOKENS, 2, 1))
        yield (directions[chosen] * amounts).sum(1).astype(np.float32)


@pytest.fixture
def directions():
    found = np.random.default_rng(0).normal(size=(24, 48))
    return found / np.linalg.norm(found, axis=1, keepdims=True)


def test_the_directions_behind_the_data_are_recovered(directions):
    stream = mixtures(directions, np.random.default_rng(1))
    dictionary, _ = fit_dictionary(stream, width=32, top_k=2, steps=600)

    states = next(stream)
    codes, target = dictionary.encode(states), normalize(states, dictionary.normalization)
    assert np.count_nonzero(codes, axis=1).max() == 2
    assert np.square(target - dictionary.decode(codes)).mean() < 0.15 * target.var(0).mean()
    assert np.median((directions @ dictionary.decoder.T).max(1)) > 0.95


def test_concepts_that_start_dead_are_revived(directions):
    stream = mixtures(directions, np.random.default_rng(1))
    # Concepts start from the first tokens, so these make all but two of them point at nothing.
    first = np.tile(np.float32(-directions.sum(0)), (BATCH_TOKENS, 1))
    first[:2] = next(stream)[:2]
    stream = itertools.chain([first], stream)
    dictionary, revived = fit_dictionary(stream, width=24, top_k=2, steps=600)

    assert revived >= 10
    assert np.count_nonzero(dictionary.encode(next(stream)).sum(0)) >= 16


def test_the_spool_gives_back_states_of_any_size():
    states = np.float32([[1e6, -0.001], [3.14159, 0]])
    cache = StateCache(io.BytesIO(), prompts=3, dimensions=2)
    cache.fill([(2, states), (1, states[:0]), (0, states[1:])])
    np.testing.assert_allclose(cache[2], states, rtol=2**-8)
    assert (len(cache[0]), len(cache[1])) == (1, 0)


def test_streaming_takes_a_fraction_of_the_corpus_in_memory(tmp_path):
    states = np.ones((200, 64), np.float32)
    with (tmp_path / "spool").open("w+b") as file:
        cache = StateCache(file, prompts=1500, dimensions=64)
        tracemalloc.start()
        cache.fill((place, states * place) for place in range(1500))
        batch = next(cache.batches(np.arange(1500), BATCH_TOKENS, np.random.default_rng(0)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1500 * states.nbytes / 5
    assert len(np.unique(batch[:, 0])) > BATCH_TOKENS / 2
