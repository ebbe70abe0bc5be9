"""Evidence as tables of who beat whom."""

import numpy as np

from gateway_plugin.numeric.arrays import Floats
from trainers.readers.evidence import Evidence

_CELLS_AT_ONCE = 2**22


def count_wins(evidence: Evidence, weights: Floats) -> Floats:
    """`[draws, M, M]`: the weight of i beating j, under each row of item `weights`.

    On an item, every two scored models meet once. The higher score wins, and equal ones tie.
    """
    count = len(evidence.models)
    wins = np.zeros((len(weights), count * count))
    scored = np.flatnonzero(np.count_nonzero(~np.isnan(evidence.scores), axis=1) > 1)
    step = max(1, _CELLS_AT_ONCE // count**2)
    for start in range(0, len(scored), step):
        items = scored[start : start + step]
        own, other = evidence.scores[items, :, None], evidence.scores[items, None, :]
        halves = (own > other).astype(np.uint8) + (own >= other)
        wins += weights[:, items] @ halves.reshape(len(items), -1).astype(np.float64) / 2

    battles = evidence.battles
    won, lost = battles.first * count + battles.second, battles.second * count + battles.first
    for table, item_weights in zip(wins, weights, strict=True):
        weight = battles.weight * item_weights[battles.item]
        table += np.bincount(won, weight * battles.outcome, count * count)
        table += np.bincount(lost, weight * (1 - battles.outcome), count * count)
    wins[:, :: count + 1] = 0
    return wins.reshape(-1, count, count)
