"""Hidden states on disk, so that the model runs once and memory does not grow with the corpus."""

from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.reports.progress import progress

_BUFFER_TOKENS = 2**14
_TOKENS_A_DRAW = 16


class StateCache:
    """Stores states as bfloat16, the upper half of a float32: float16 overflows on some LLMs."""

    def __init__(self, file: IO[bytes], prompts: int, dimensions: int) -> None:
        self.dimensions = dimensions
        self.lengths = np.zeros(prompts, np.int64)
        self.offsets = np.zeros(prompts, np.int64)
        self._file = file

    def fill(self, states: Iterable[tuple[int, Floats]]) -> None:
        with progress("reading prompts", len(self.lengths)) as advance:
            for index, rows in states:
                self.offsets[index], self.lengths[index] = self._file.tell(), len(rows)
                rounded = rows.astype(np.float32).view(np.uint32) + 0x8000
                self._file.write((rounded >> 16).astype(np.uint16).tobytes())
                advance(1)

    def __getitem__(self, index: int) -> Floats:
        self._file.seek(self.offsets[index])
        halves = np.frombuffer(
            self._file.read(self.lengths[index] * self.dimensions * 2), np.uint16
        )
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(-1, self.dimensions)

    def batches(self, prompts: Ints, size: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Shuffled tokens of `prompts`, without end.

        Each prompt gives as many as any other, since each weighs the same in the scores.
        """
        prompts = prompts[self.lengths[prompts] > 0]
        while True:
            chosen = rng.choice(prompts, _BUFFER_TOKENS // _TOKENS_A_DRAW)
            buffer = np.concatenate([rng.choice(self[index], _TOKENS_A_DRAW) for index in chosen])
            order = rng.permutation(len(buffer))
            for start in range(0, len(order) - size + 1, size):
                yield buffer[order[start : start + size]]
