"""Regression trees as flat arrays."""

from dataclasses import dataclass

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints


@dataclass(frozen=True)
class Forest:
    """A node's `children` are for a feature at most its `value`, and above it.

    A leaf is its own child twice over, and its `value` is the prediction.
    """

    roots: Ints
    feature: Ints
    value: Floats
    children: Ints

    def predict(self, rows: Floats) -> Floats:
        nodes, row = np.tile(self.roots, (len(rows), 1)), np.arange(len(rows))[:, None]
        while True:
            above = rows[row, self.feature[nodes]] > self.value[nodes]
            following = self.children[nodes, above.view(np.int8)]
            if np.array_equal(following, nodes):
                mean: Floats = self.value[nodes].mean(1, dtype=np.float64)
                return mean
            nodes = following
