"""From prompts to an atlas: run the model once, fit or load a dictionary, and name its concepts."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

import numpy as np

from gateway_plugin.artifacts.artifact import Provenance
from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Ints
from gateway_plugin.profiles.concepts import ConceptSpace, Source
from gateway_plugin.profiles.dictionary import Dictionary, normalize
from gateway_plugin.profiles.tokens import PromptTokenizer, Tokens
from trainers.reports.progress import note
from trainers.sae.atlas import Atlas, describe_concepts, digests
from trainers.sae.backbone import Backbone
from trainers.sae.export import export_encoder
from trainers.sae.fitting import BATCH_TOKENS, Fit, fit_dictionary, usual_shape
from trainers.sae.saelens import Published, read_labels, read_saelens
from trainers.sae.spool import Spool
from trainers.sae.suite import Suite, find_templates
from trainers.sae.survey import survey

_FEWEST_PROMPTS = 20
_MOST_HELD_OUT = 200


@dataclass(frozen=True)
class Recipe:
    """What is None is chosen to suit the model and the number of prompts."""

    encoder: str
    layer: int | None = None
    max_tokens: int = 128
    width: int | None = None
    top_k: int | None = None
    steps: int | None = None
    seed: int = 0
    published: Published | None = None
    labels: Mapping[int, str] = field(default_factory=dict)

    def adopting(self, folder: Path, labels: Path | None, encoder: str | None) -> Self:
        """With a SAELens autoencoder, whose model and layer hold unless the user named others."""
        published = read_saelens(folder)
        encoder = encoder or published.model
        layer = published.layer if self.layer is None else self.layer
        if encoder is None or layer is None:
            raise InvalidInput(f"{folder} does not say what it reads: give --encoder and --layer")
        names = read_labels(labels, published.dictionary.width) if labels else {}
        return replace(self, encoder=encoder, layer=layer, published=published, labels=names)


@dataclass(frozen=True)
class Corpus:
    """Distinct prompts, and their hidden states."""

    source: Source
    tokenizer_json: str
    prompts: list[str]
    tokens: list[Tokens]
    spool: Spool


def train_atlas(suite: Suite, recipe: Recipe, scratch: Path) -> Atlas:
    """The atlas's ONNX file is left in `scratch`."""
    published = recipe.published
    if not published and (count := len(set(suite.prompts))) < _FEWEST_PROMPTS:
        raise InvalidInput(
            f"learning concepts takes {_FEWEST_PROMPTS} prompts or more, not {count}"
        )
    backbone = Backbone(recipe.encoder, recipe.layer, bool(published and published.centered))
    if published and len(published.dictionary.encoder) != backbone.dimensions:
        raise InvalidInput(
            f"the autoencoder reads {len(published.dictionary.encoder)} dimensions, and "
            f"{recipe.encoder} has {backbone.dimensions}"
        )
    with tempfile.TemporaryFile(dir=scratch) as file:
        corpus = prepare_corpus(suite, recipe, backbone, file)
        corpus.spool.fill(backbone.states(corpus.tokens))
        atlas = build_atlas(corpus, recipe, suite.fingerprint())
    exported = export_encoder(backbone, atlas.space, corpus.prompts, atlas.activations, scratch)
    if exported is None:
        return atlas
    atlas.provenance.metrics["onnx_agreement"] = exported[1]
    return replace(atlas, onnx=exported[0])


def prepare_corpus(suite: Suite, recipe: Recipe, backbone: Backbone, file: IO[bytes]) -> Corpus:
    """The spool, in `file`, is yet to be filled."""
    folder = Path(recipe.encoder)
    source = Source(
        model=str(folder.resolve()) if folder.is_dir() else recipe.encoder,
        layer=backbone.layer,
        centered=backbone.centered,
        max_tokens=min(recipe.max_tokens, backbone.max_tokens),
        prefix=() if recipe.published and not recipe.published.prepend_bos else backbone.opening(),
        templates=find_templates(suite.items),
    )
    definition = backbone.tokenizer.backend_tokenizer.to_str()
    tokenize = PromptTokenizer(definition, source.max_tokens, source.prefix, source.templates)
    prompts = list(dict.fromkeys(suite.prompts))
    tokens = list(map(tokenize, prompts))
    if sum(one.kept.any() for one in tokens) <= len(tokens) / 2:
        raise InvalidInput(f"{recipe.encoder} finds no tokens in most of these prompts")
    return Corpus(
        source, definition, prompts, tokens, Spool(file, len(tokens), backbone.dimensions)
    )


def build_atlas(corpus: Corpus, recipe: Recipe, fingerprint: str) -> Atlas:
    spool, rng = corpus.spool, np.random.default_rng(recipe.seed)
    order = rng.permutation(np.flatnonzero(spool.lengths))
    held_out, fitted = np.split(order, [min(_MOST_HELD_OUT, math.ceil(len(order) / 10))])
    if recipe.published:
        fit = Fit(recipe.published.dictionary, revived=0)
    else:
        shape = usual_shape(len(order), recipe.width, recipe.top_k, recipe.steps)
        fit = fit_dictionary(spool.batches(fitted, BATCH_TOKENS, rng), *shape)
    dictionary = fit.dictionary
    codes = ((place, dictionary.encode(spool[place])) for place in range(len(corpus.tokens)))
    found = survey(corpus.tokens, codes, dictionary.width)
    metrics = {
        "prompts": len(corpus.prompts),
        "tokens": int(spool.lengths.sum()),
        "concepts": dictionary.width,
        "dead_concepts": int(np.sum(found.activations.sum(0) == 0)),
        "revivals": fit.revived,
        **_reconstruction(dictionary, spool, held_out),
    }
    if recipe.published and metrics["explained_variance"] < 0:
        note(f"the autoencoder does not fit layer {corpus.source.layer} of {recipe.encoder}")
    return Atlas(
        ConceptSpace(corpus.source, corpus.tokenizer_json, dictionary),
        describe_concepts(found, corpus.tokens, recipe.labels),
        digests(corpus.prompts),
        found.activations,
        gaps={},
        onnx=None,
        provenance=Provenance(data_fingerprint=fingerprint, seed=recipe.seed, metrics=metrics),
    )


def _reconstruction(dictionary: Dictionary, spool: Spool, prompts: Ints) -> dict[str, float]:
    missed = squares = active = 0.0
    total = np.zeros(spool.dimensions)
    for place in prompts:
        codes = dictionary.encode(states := spool[place])
        target = normalize(states, dictionary.normalization).astype(np.float64)
        missed += np.square(target - dictionary.decode(codes)).sum()
        squares += np.square(target).sum()
        total += target.sum(0)
        active += np.count_nonzero(codes)
    tokens = spool.lengths[prompts].sum()
    variance = max(squares - total @ total / tokens, 1e-12)
    return {
        "explained_variance": float(1 - missed / variance),
        "active_per_token": float(active / tokens),
    }
