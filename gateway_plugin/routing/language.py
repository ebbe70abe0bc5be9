"""Detects text in a language that the encoder cannot read."""

import math
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import save_file

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.tokens import CachedTokenizer

FOREIGNNESS = "language.safetensors"
_FOREIGN_FROM = 2.5


class LanguageCheck:
    """A likelihood-ratio test of whether a prompt is in a foreign language.

    `foreignness` is each token's log-odds of coming from another language, against English or the
    training prompts, so a language that the evidence covers is not foreign.
    """

    def __init__(self, tokens: CachedTokenizer, foreignness: Floats) -> None:
        self.tokens, self._foreignness = tokens, foreignness.astype(np.float32)

    @classmethod
    def load(cls, artifact: Artifact, tokens: CachedTokenizer) -> Self:
        return cls(tokens, artifact.tensors(FOREIGNNESS)["foreignness"])

    def save(self, folder: Path) -> None:
        self.tokens.save(folder)
        save_file({"foreignness": self._foreignness}, folder / FOREIGNNESS)

    def is_foreign(self, distinct_tokens: Ints) -> bool:
        # With numpy's `sum()` on so few numbers, a routing decision is 3% slower.
        return math.fsum(self._foreignness[distinct_tokens].tolist()) > _FOREIGN_FROM
