"""The concepts on which each model is known to be weak, and which of them a prompt touches."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.errors import Conflict
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.profiles.concepts import ConceptSpace
from gateway_plugin.profiles.dictionary import mean_pool

GAPS, ONNX = "gaps.json", "encoder.onnx"


@dataclass(frozen=True)
class Gap:
    """A weak concept: the model has `score`, within `low` and `high`, in place of `expected`.

    `items` is the effective number behind that, and `examples` names some that it failed. A prompt
    touches the gap when it activates the concept to at least `threshold`.
    """

    concept: int
    label: str
    examples: tuple[str, ...]
    score: float
    low: float
    high: float
    expected: float
    items: float
    q_value: float
    threshold: float


def read_gaps(artifact: Artifact) -> dict[str, tuple[Gap, ...]]:
    """Each model's gaps, worst first."""
    return TypeAdapter(dict[str, tuple[Gap, ...]]).validate_python(artifact.json(GAPS))


class OnnxConceptEncoder:
    """Computes a prompt's concept activations. It blocks, and threads may share it."""

    def __init__(self, space: ConceptSpace, model: Path) -> None:
        # Importing onnxruntime costs memory that a gateway without this artifact need not spend.
        from gateway_plugin.numeric.onnx_session import open_session

        self._session = open_session(model)
        self._tokenize = space.tokenizer()
        self._dictionary = space.dictionary

    def __call__(self, prompt: str) -> Floats:
        tokens = self._tokenize(prompt)
        if not tokens.kept.any():
            return np.zeros(self._dictionary.width)
        ids = tokens.ids[None]
        (states,) = self._session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        return mean_pool(self._dictionary.encode(states[0, tokens.kept]))


@dataclass(frozen=True)
class KnownGaps:
    """What the gateway serves of an `sae` artifact."""

    version: str
    by_model: Mapping[str, tuple[Gap, ...]]
    concepts: OnnxConceptEncoder | None

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        concepts = None
        if artifact.has(ONNX):
            concepts = OnnxConceptEncoder(ConceptSpace.load(artifact), artifact.file(ONNX))
            concepts("Warm up.")
        return cls(artifact.version, read_gaps(artifact), concepts)

    def activations(self, prompt: str) -> Floats:
        if self.concepts is None:
            raise Conflict(f"sae {self.version} has no ONNX encoder, and cannot read a prompt")
        return self.concepts(prompt)
