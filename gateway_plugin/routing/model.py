"""What a router artifact holds. None of it depends on the pool or its prices."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import orjson
from safetensors.numpy import save_file

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.errors import BadArtifact, InvalidInput
from gateway_plugin.numeric.arrays import Bools, Floats, Ints
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.encoder import Encoder
from gateway_plugin.routing.static_encoder import StaticEncoder

_DESCRIPTION = "router.json"
_CLUSTERS = "clusters.safetensors"
_HELD_OUT = "held_out.safetensors"


@dataclass(frozen=True)
class Clusters:
    """K clusters over D features, and what they say of M models.

    A prompt's features are the unit vector from `centre` to its encoding. Its mixture is
    `softmax(features @ gate + gate_bias)`, and its expected quality is `mixture @ quality +
    features @ slopes`. It is familiar when some of `encoding @ subjects` reach `familiar_from`.
    """

    centre: Floats  # D
    subjects: Floats  # D x K
    familiar_from: Floats  # 1
    gate: Floats  # D x K
    gate_bias: Floats  # K
    shares: Floats  # K
    strengths: Floats  # K x M
    probe_weight: Floats  # 1: the power on a probe's likelihood
    quality: Floats  # K x M
    slopes: Floats  # D x M
    output_tokens: Floats  # K x M
    evidence: Floats  # K x M

    def mixture(self, features: Floats) -> Floats:
        return softmax(features @ self.gate + self.gate_bias)

    def expected_quality(self, features: Floats) -> Floats:
        return np.clip(self.mixture(features) @ self.quality + features @ self.slopes, 0, 1)


@dataclass(frozen=True)
class HeldOut:
    """N training prompts, each predicted by a fit that had not seen it. The dial is fitted to it.

    Where a cell was not measured, its `outcome` is what the prompt's difficulty and the model's
    profile lead one to expect. `covered` says that the model was measured in the prompt's file.
    """

    predicted: Floats  # N x M
    outcome: Floats  # N x M
    covered: Bools  # N x M
    input_tokens: Floats  # N
    fitted_codes: Ints  # N x M: the final fit's predictions, in 255ths
    mixture_codes: Ints  # N x K: the final fit's mixture, in 255ths
    digest: Ints  # N: a hash of the prompt, whose text is not kept

    def mixture(self) -> Floats:
        weights: Floats = self.mixture_codes.astype(np.float32)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights


@dataclass(frozen=True)
class RouterModel:
    """A trained router. `offers` is the default pool, and `price_note` a caveat on its prices."""

    encoder: Encoder
    models: tuple[str, ...]
    clusters: Clusters
    held_out: HeldOut
    offers: tuple[Offer, ...]
    price_note: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    version: str = ""

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        description = artifact.json(_DESCRIPTION)
        clusters = Clusters(**artifact.tensors(_CLUSTERS))
        if not all(np.isfinite(array).all() for array in vars(clusters).values()):
            raise BadArtifact(f"{artifact}: {_CLUSTERS} holds numbers that are not finite")
        return cls(
            _load_encoder(artifact, description["encoder"]),
            tuple(description["models"]),
            clusters,
            HeldOut(**artifact.tensors(_HELD_OUT)),
            tuple(Offer(**offer) for offer in description["offers"]),
            description["price_note"],
            description["aliases"],
            artifact.version,
        )

    def save(self, folder: Path) -> None:
        priced = ("name", "input_price", "output_price", "like")
        description = {
            "encoder": self.encoder.name,
            "models": self.models,
            "aliases": self.aliases,
            "offers": [{key: getattr(offer, key) for key in priced} for offer in self.offers],
            "price_note": self.price_note,
        }
        (folder / _DESCRIPTION).write_bytes(orjson.dumps(description, option=orjson.OPT_INDENT_2))
        for name, part in ((_CLUSTERS, self.clusters), (_HELD_OUT, self.held_out)):
            arrays = {key: np.ascontiguousarray(array) for key, array in vars(part).items()}
            save_file(arrays, folder / name)
        self.encoder.save(folder)

    def features(self, prompts: Sequence[str]) -> Floats:
        return l2_normalize(
            np.stack([self.encoder.encode(text) for text in prompts]) - self.clusters.centre
        )

    def column(self, offer: Offer) -> int:
        return find_column(offer, self.models, self.aliases)


def find_column(offer: Offer, models: Sequence[str], aliases: Mapping[str, str]) -> int:
    """The column of the offer's profile. Its own measurements win over its `like`."""
    for name in filter(None, (offer.name, offer.like)):
        if (known := aliases.get(name, name)) in models:
            return models.index(known)
    wanted = offer.like or offer.name
    spellings = {name.lower(): name for name in (*aliases, *models)}
    close = difflib.get_close_matches(wanted.lower(), spellings, n=3, cutoff=0.5)
    hint = f"closest: {', '.join(spellings[name] for name in close)}"
    if not close:
        hint = f"it knows {', '.join(models[:8])}{', ...' * (len(models) > 8)}"
    subject = f"{wanted!r}, which {offer.name!r} is said to be like" if offer.like else repr(wanted)
    raise InvalidInput(
        f"the router does not know the model {subject} ({hint}). Declare it `like:` a known "
        "model, or measure it with `assay calibrate` or `assay add-model`"
    )


def softmax(logits: Floats) -> Floats:
    weights: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def l2_normalize(rows: Floats) -> Floats:
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)
    return scaled


def _load_encoder(artifact: Artifact, name: str) -> Encoder:
    if name == StaticEncoder.name:
        return StaticEncoder.load(artifact)
    if name == "sentence-transformer":
        # Imported here, so that a gateway on the static encoder does not load onnxruntime for it.
        from gateway_plugin.routing.sentence_encoder import SentenceEncoder

        return SentenceEncoder.load(artifact)
    raise BadArtifact(f"{artifact} uses the encoder {name!r}: upgrade Assay")
