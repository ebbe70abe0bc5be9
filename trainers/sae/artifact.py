"""The trainers' view of an `sae` artifact: named concepts, and the prompts already measured."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import orjson
from pydantic import TypeAdapter
from safetensors.numpy import save_file
from scipy import sparse

from gateway_plugin.artifacts.artifact import SAE, Artifact, Provenance
from gateway_plugin.artifacts.store import Store
from gateway_plugin.numeric.arrays import Ints
from gateway_plugin.profiles.concepts import ConceptSpace
from gateway_plugin.profiles.gaps import GAPS, ONNX, Gap, KnownGaps, read_gaps
from gateway_plugin.profiles.tokens import TokenizedPrompt
from trainers.sae.concept_stats import ConceptStats, is_content_word, strongest
from trainers.sae.scores import Activations, coverage

_CONCEPTS, _ACTIVATIONS = "concepts.json", "activations.safetensors"
_LABEL_WORDS = 4
_EXCERPTS = 3
_EXCERPT_CHARS = 240


@dataclass(frozen=True)
class Concept:
    """An SAE feature, described by the prompts on which it was first measured.

    `labelled_by` is "none" for one that did not fire there and came with no label.
    """

    label: str
    labelled_by: Literal["none", "words", "publisher", "llm"]
    words: tuple[str, ...]
    excerpts: tuple[str, ...]
    coverage: float


@dataclass(frozen=True)
class SaeArtifact:
    """An `sae` artifact's contents. Row i of `activations` is the prompt with `digests[i]`."""

    space: ConceptSpace
    concepts: tuple[Concept, ...]
    digests: Ints
    activations: Activations
    gaps: Mapping[str, tuple[Gap, ...]]
    onnx: Path | None
    provenance: Provenance
    version: str = ""

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        space, stored = ConceptSpace.load(artifact), artifact.tensors(_ACTIVATIONS)
        return cls(
            space,
            TypeAdapter(tuple[Concept, ...]).validate_python(artifact.json(_CONCEPTS)),
            stored["digests"],
            sparse.csr_array(
                (stored["data"], stored["indices"], stored["indptr"]),
                (len(stored["digests"]), space.dictionary.width),
            ),
            read_gaps(artifact),
            artifact.file(ONNX) if artifact.has(ONNX) else None,
            artifact.manifest,
            artifact.version,
        )

    def publish(self, store: Store) -> Artifact:
        return store.publish(SAE, self._save, self.provenance, check=KnownGaps.load)

    def with_activations(self, prompts: Sequence[str], activations: Activations) -> Self:
        return replace(
            self,
            digests=np.concatenate([self.digests, digests(prompts)]),
            activations=sparse.vstack([self.activations, activations], "csr"),
        )

    def rows(self, prompts: Sequence[str]) -> Ints:
        """Each prompt's row of `activations`, or -1."""
        known = {digest: row for row, digest in enumerate(self.digests.tolist())}
        return np.array([known.get(digest, -1) for digest in digests(prompts).tolist()])

    def activations_of(self, known: Sequence[str]) -> Activations:
        return self.activations[self.rows(known)]

    def _save(self, folder: Path) -> None:
        self.space.save(folder)
        (folder / _CONCEPTS).write_bytes(orjson.dumps(self.concepts))
        (folder / GAPS).write_bytes(orjson.dumps(self.gaps))
        parts = {name: getattr(self.activations, name) for name in ("data", "indices", "indptr")}
        save_file({"digests": self.digests, **parts}, folder / _ACTIVATIONS)
        if self.onnx:
            shutil.copyfile(self.onnx, folder / ONNX)


def digests(prompts: Iterable[str]) -> Ints:
    hashes = (hashlib.blake2b(prompt.encode(), digest_size=8).digest() for prompt in prompts)
    return np.frombuffer(b"".join(hashes), "<i8")


def describe_concepts(
    found: ConceptStats, prompts: Sequence[TokenizedPrompt], given_labels: Mapping[int, str]
) -> tuple[Concept, ...]:
    """Describe each concept. One with no given label is named by its top words."""
    columns = sparse.csc_array(found.activations)
    covered = np.nan_to_num(coverage(found.activations, np.zeros(len(prompts), int))[0])
    concepts = []
    for number, words in enumerate(found.words):
        rows = strongest(columns, number, _EXCERPTS)
        excerpts = tuple(prompts[row].text[:_EXCERPT_CHARS] for row in rows)
        concept = Concept(f"concept {number}", "none", words, excerpts, float(covered[number]))
        if number in given_labels:
            concept = replace(concept, label=given_labels[number], labelled_by="publisher")
        elif words:
            chosen = sorted(words, key=lambda word: not is_content_word(word))[:_LABEL_WORDS]
            concept = replace(concept, label=", ".join(chosen), labelled_by="words")
        concepts.append(concept)
    return tuple(concepts)
