"""Chooses a few items whose mean score ranks models as the whole bank does.

The items of highest Fisher information are a biased sample: they measure what the fitted models
differ in, and drop what a new model may differ in. So information only tilts a sample that is
stratified by benchmark and difficulty. Sampling noise falls with the size of the sample and the
bias does not, which is why the tilt does too.
"""

import numpy as np

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Bools, Floats, Ints
from trainers.mirt.bank import ItemBank
from trainers.mirt.flagged_items import usable_items

# In a sample of this size, an item's weight is in proportion to its information.
_PROPORTIONAL_AT = 180
_STRONGEST_TILT = 3.0
_MOST_SWAPS = 200
# Matching the fitted models more closely than this share of the first error only fits their noise.
_ERROR_LEFT = 0.1


def prune_bank(bank: ItemBank, count: int, available: Bools, seed: int = 0) -> Ints:
    """The rows of `count` available items, in order. Benchmarks keep their shares, and one item."""
    pools = [rows[available[rows]] for rows in bank.benchmarks.values() if available[rows].any()]
    if count < len(pools):
        raise InvalidInput(f"keep at least {len(pools)} items, one for each benchmark")
    probabilities = bank.fit.probabilities().astype(np.float64)
    weights = _weights(bank, probabilities, min(_STRONGEST_TILT, (_PROPORTIONAL_AT / count) ** 2))
    usable, ease = usable_items(bank), probabilities.mean(axis=1)
    strata = []
    for pool, quota in zip(pools, _quotas(np.array(list(map(len, pools))), count), strict=True):
        # A constant or flagged item is kept only where the quota cannot be met without it.
        rows = pool[np.lexsort((-weights[pool], ~usable[pool]))][: max(quota, usable[pool].sum())]
        strata += _strata(rows[np.argsort(ease[rows])], weights, quota)
    rng = np.random.default_rng(seed)
    drawn = [rng.choice(rows, p=weights[rows] / weights[rows].sum()) for rows in strata]
    scores = np.where(np.isnan(bank.scores), probabilities, bank.scores)
    return np.sort(_balanced(np.array(drawn), strata, scores))


def _weights(bank: ItemBank, probabilities: Floats, tilt: float) -> Floats:
    """The spread of an item's scores, times its information along its benchmark's direction."""
    variance = np.mean(probabilities * (1 - probabilities), axis=1)
    slopes = np.empty(len(variance))
    for rows in bank.benchmarks.values():
        slopes[rows] = bank.fit.discrimination[rows] @ bank.direction(rows)
    information = variance * np.maximum(slopes, 0) ** 2
    weights: Floats = np.sqrt(variance) * information**tilt + np.finfo(np.float32).tiny
    return weights


def _quotas(sizes: Ints, count: int) -> Ints:
    """Items to keep of each benchmark: one each, then each to the most short of its share."""
    quotas = np.ones_like(sizes)
    shares = sizes * count / sizes.sum()
    for _ in range(count - len(sizes)):
        quotas[np.argmax(shares - quotas)] += 1
    return quotas


def _strata(rows: Ints, weights: Floats, count: int) -> list[Ints]:
    """`count` runs of `rows`, none empty, of about equal weight."""
    reached, cuts = np.cumsum(weights[rows]), np.arange(1, count)
    spare = np.searchsorted(reached, reached[-1] * cuts / count) - cuts
    return np.split(rows, np.maximum.accumulate(np.clip(spare, 0, len(rows) - count)) + cuts)


def _balanced(chosen: Ints, strata: list[Ints], scores: Floats) -> Ints:
    """Swap within strata, to raise the correlation of the sample's mean with the bank's."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    target = centred.sum(axis=0)
    target /= np.linalg.norm(target) or 1
    rows = np.concatenate(strata)
    stratum = np.repeat(np.arange(len(strata)), list(map(len, strata)))
    changes = centred[rows] - centred[chosen[stratum]]
    lengths, along = np.einsum("ij,ij->i", changes, changes), changes @ target
    total, enough = centred[chosen].sum(axis=0), None
    for _ in range(_MOST_SWAPS):
        squares = np.maximum(total @ total + 2 * (changes @ total) + lengths, 1e-12)
        errors = 1 - (total @ target + along) / np.sqrt(squares)
        # The chosen items are among the candidates, as changes of nothing.
        error, best = errors[lengths.argmin()], errors.argmin()
        enough = _ERROR_LEFT * error if enough is None else enough
        if error <= enough or errors[best] >= 0.999 * error:
            break
        chosen[stratum[best]] = rows[best]
        total += changes[best]
        peers = stratum == stratum[best]
        changes[peers] -= changes[best]
        lengths[peers], along[peers] = np.sum(changes[peers] ** 2, axis=1), changes[peers] @ target
    return chosen
