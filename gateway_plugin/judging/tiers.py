"""The cascade's networks (tiers), each behind one protocol: texts in, signals out."""

import functools
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from tokenizers import Tokenizer

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.judging.encoding import Encoder
from gateway_plugin.judging.views import View, parse_query, windows
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.numeric.onnx_session import open_session

STRUCTURE = "structure"
NETWORKS = ("textcnn", "minilm", "deberta")
SIGNALS = 5
QUALITY_SIGNALS, HONESTY_SIGNALS = [0, 4], [1, 2, 3]  # Places in what `OnnxTier._read` returns.
MOST_WINDOWS = {"textcnn": 1024, "minilm": 32, "deberta": 32}


class Tier(Protocol):
    """A judge network, in this process or in Triton."""

    def read(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """`SIGNALS` numbers in 0..1 for each (query, output), whatever the other pairs are."""


def published_tiers(artifact: Artifact) -> tuple[str, ...]:
    """The networks that an artifact holds, cheapest first."""
    return tuple(name for name in NETWORKS if artifact.has(f"{name}/model.onnx"))


def evenly_spaced(found: list[str], most: int) -> list[str]:
    """At most `most` of the texts, with the first and the last among them."""
    places = np.linspace(0, len(found) - 1, min(most, len(found))).round()
    return [found[int(place)] for place in places]


@functools.lru_cache(1)
def _encoder(tokenizer: bytes) -> Encoder:
    """Tiers that have the same tokenizer share it, since it is as large as a small network."""
    return Encoder(Tokenizer.from_buffer(tokenizer))


class OnnxTier:
    """Runs a tier's ONNX network on each window of an answer, and pools the results."""

    def __init__(self, artifact: Artifact, name: str, threads: int = 1, device: int = 0) -> None:
        self._encoder = _encoder(artifact.file(f"{name}/tokenizer.json").read_bytes())
        self._session = open_session(artifact.file(f"{name}/model.onnx"), threads, device)
        self._most_windows = MOST_WINDOWS[name]
        self.read([("Is it warm?", "It is now.")])

    def read(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        return np.array([self._read(*pair) for pair in pairs]).reshape(-1, SIGNALS)

    def _read(self, query: str, output: str) -> list[float]:
        parsed, shown = parse_query(query), evenly_spaced(windows(output), self._most_windows)
        quality, honesty, span_match = np.array([self._run(parsed.view(w)) for w in shown]).T
        sizes = [len(window) + 1 for window in shown]
        return [
            np.average(quality, weights=sizes),
            honesty[0],
            honesty.min(),
            np.average(honesty, weights=sizes),
            span_match.max(),
        ]

    def _run(self, view: View) -> Floats:
        # One window to a call: int8 scales its activations over the whole input, so a batch would
        # let one node's answer move another's pay. On a CPU it also saves all padding.
        tokens = self._encoder.encode(view)
        inputs = {"ids": tokens.ids[None], "marks": tokens.marks[None]}
        signals: Floats = self._session.run(None, inputs)[0][0]
        return signals.astype(np.float64)
