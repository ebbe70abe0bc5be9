"""Trains an SAE: runs the model once, fits or loads a dictionary, and labels its concepts."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from gateway_plugin.artifacts.artifact import Provenance
from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Ints
from gateway_plugin.profiles.concepts import ActivationSource, ConceptSpace
from gateway_plugin.profiles.dictionary import Dictionary, normalize
from gateway_plugin.profiles.tokens import PromptTokenizer, TokenizedPrompt
from trainers.reports.progress import note
from trainers.sae.artifact import SaeArtifact, describe_concepts, digests
from trainers.sae.backbone import Backbone
from trainers.sae.concept_stats import ConceptStats, collect_stats
from trainers.sae.export import export_encoder
from trainers.sae.fitting import BATCH_TOKENS, default_shape, fit_dictionary
from trainers.sae.saelens import PretrainedSae, read_labels, read_saelens
from trainers.sae.state_cache import StateCache
from trainers.sae.suite import Suite, find_templates

_FEWEST_PROMPTS = 20
_MOST_HELD_OUT = 200


@dataclass(frozen=True)
class Recipe:
    """Training settings. What is None is chosen to suit the model and the number of prompts."""

    encoder: str
    layer: int | None = None
    max_tokens: int = 128
    width: int | None = None
    top_k: int | None = None
    steps: int | None = None
    seed: int = 0
    pretrained: PretrainedSae | None = None
    labels: Mapping[int, str] = field(default_factory=dict)

    def with_saelens(self, folder: Path, labels: Path | None, encoder: str | None) -> Self:
        """Use a SAELens autoencoder, with its model and layer unless the user named others."""
        pretrained = read_saelens(folder)
        encoder = encoder or pretrained.model
        layer = pretrained.layer if self.layer is None else self.layer
        if encoder is None or layer is None:
            raise InvalidInput(f"{folder} does not say what it reads: give --encoder and --layer")
        names = read_labels(labels, pretrained.dictionary.width) if labels else {}
        return replace(self, encoder=encoder, layer=layer, pretrained=pretrained, labels=names)


def train_sae(suite: Suite, recipe: Recipe, scratch: Path) -> SaeArtifact:
    """Build an artifact's contents from the suite. Its ONNX file is left in `scratch`."""
    pretrained = recipe.pretrained
    if not pretrained and (count := len(set(suite.prompts))) < _FEWEST_PROMPTS:
        raise InvalidInput(
            f"learning concepts takes {_FEWEST_PROMPTS} prompts or more, not {count}"
        )
    backbone = Backbone(recipe.encoder, recipe.layer, bool(pretrained and pretrained.centered))
    if pretrained and len(pretrained.dictionary.encoder) != backbone.dimensions:
        raise InvalidInput(
            f"the autoencoder reads {len(pretrained.dictionary.encoder)} dimensions, and "
            f"{recipe.encoder} has {backbone.dimensions}"
        )
    source = _source(suite, recipe, backbone)
    definition = backbone.tokenizer.backend_tokenizer.to_str()
    tokenize = PromptTokenizer(definition, source.max_tokens, source.prefix, source.templates)
    prompts = list(dict.fromkeys(suite.prompts))
    tokens = list(map(tokenize, prompts))
    if sum(one.kept.any() for one in tokens) <= len(tokens) / 2:
        raise InvalidInput(f"{recipe.encoder} finds no tokens in most of these prompts")

    with tempfile.TemporaryFile(dir=scratch) as file:
        cache = StateCache(file, len(tokens), backbone.dimensions)
        cache.fill(backbone.states(tokens))
        dictionary, found, metrics = _fit_and_measure(cache, tokens, recipe)
    if pretrained and metrics["explained_variance"] < 0:
        note(f"the autoencoder does not fit layer {source.layer} of {recipe.encoder}")

    space, onnx = ConceptSpace(source, definition, dictionary), None
    if exported := export_encoder(backbone, space, prompts, found.activations, scratch):
        onnx, metrics["onnx_agreement"] = exported
    concepts = describe_concepts(found, tokens, recipe.labels)
    provenance = Provenance(data_fingerprint=suite.fingerprint(), seed=recipe.seed, metrics=metrics)
    return SaeArtifact(space, concepts, digests(prompts), found.activations, {}, onnx, provenance)


def _source(suite: Suite, recipe: Recipe, backbone: Backbone) -> ActivationSource:
    folder, bare = Path(recipe.encoder), recipe.pretrained and not recipe.pretrained.prepend_bos
    return ActivationSource(
        model=str(folder.resolve()) if folder.is_dir() else recipe.encoder,
        layer=backbone.layer,
        centered=backbone.centered,
        max_tokens=min(recipe.max_tokens, backbone.max_tokens),
        prefix=() if bare else backbone.prefix_tokens(),
        templates=find_templates(suite.items),
    )


def _fit_and_measure(
    cache: StateCache, tokens: list[TokenizedPrompt], recipe: Recipe
) -> tuple[Dictionary, ConceptStats, dict[str, float]]:
    """The autoencoder, its concepts' activations on the prompts, and the manifest's metrics."""
    rng = np.random.default_rng(recipe.seed)
    order = rng.permutation(np.flatnonzero(cache.lengths))
    held_out, fitted = np.split(order, [min(_MOST_HELD_OUT, math.ceil(len(order) / 10))])
    if recipe.pretrained:
        dictionary, revived = recipe.pretrained.dictionary, 0
    else:
        shape = default_shape(len(order), recipe.width, recipe.top_k, recipe.steps)
        dictionary, revived = fit_dictionary(cache.batches(fitted, BATCH_TOKENS, rng), *shape)
    codes = ((index, dictionary.encode(cache[index])) for index in range(len(tokens)))
    found = collect_stats(tokens, codes, dictionary.width)
    metrics = {
        "prompts": len(tokens),
        "tokens": int(cache.lengths.sum()),
        "concepts": dictionary.width,
        "dead_concepts": int(np.sum(found.activations.sum(0) == 0)),
        "revivals": revived,
        **_reconstruction(dictionary, cache, held_out),
    }
    return dictionary, found, metrics


def _reconstruction(dictionary: Dictionary, cache: StateCache, prompts: Ints) -> dict[str, float]:
    missed = squares = active = 0.0
    total = np.zeros(cache.dimensions)
    for index in prompts:
        codes = dictionary.encode(states := cache[index])
        target = normalize(states, dictionary.normalization).astype(np.float64)
        missed += np.square(target - dictionary.decode(codes)).sum()
        squares += np.square(target).sum()
        total += target.sum(0)
        active += np.count_nonzero(codes)
    tokens = cache.lengths[prompts].sum()
    variance = max(squares - total @ total / tokens, 1e-12)
    return {
        "explained_variance": float(1 - missed / variance),
        "active_per_token": float(active / tokens),
    }
