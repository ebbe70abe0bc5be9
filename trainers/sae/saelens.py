"""Published autoencoders, from a folder as SAELens saves it, and their labels."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pydantic import AliasChoices, BaseModel, Field, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file

from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.schema import describe
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.profiles.dictionary import Dictionary, Normalization
from trainers.readers import read_rows

_CONFIG, _WEIGHTS = "cfg.json", "sae_weights.safetensors"
_ARCHITECTURES = ("standard", "topk", "jumprelu")
# SAELens folds the other kinds into the weights when training ends.
_NORMALIZATIONS: dict[object, Normalization] = {
    "layer_norm": "layer_norm",
    "constant_norm_rescale": "constant_norm",
}
_LENS_HOOK = re.compile(r"blocks\.(\d+)\.hook_resid_(pre|post)")
_MODULE_HOOK = re.compile(r".*\b(?:layers?|h|blocks?)\.(\d+)")


class _Config(BaseModel):
    """`cfg.json`. Before version 6 the metadata was at the top, and top-k was an activation."""

    d_in: int
    d_sae: int
    architecture: str = "standard"
    k: int | None = Field(None, ge=1)
    activation_fn_kwargs: dict[str, int] = {}
    apply_b_dec_to_input: bool = True
    normalize_activations: str | bool | None = None
    rescale_acts_by_decoder_norm: bool = False
    model_name: str | None = None
    hook_name: str | None = Field(None, validation_alias=AliasChoices("hook_name", "hook_point"))
    prepend_bos: bool | None = None
    model_from_pretrained_kwargs: dict[str, Any] | None = None


@dataclass(frozen=True)
class PretrainedSae:
    """A published autoencoder. `model` and `layer` are None where its folder does not say."""

    dictionary: Dictionary
    model: str | None
    layer: int | None
    centered: bool
    prepend_bos: bool


def read_saelens(folder: Path) -> PretrainedSae:
    config = _read_config(folder / _CONFIG)
    if config.architecture not in _ARCHITECTURES:
        raise InvalidInput(
            f"{folder}: the architecture is {config.architecture}, and Assay reads "
            f"{', '.join(_ARCHITECTURES)}"
        )
    return PretrainedSae(
        _dictionary(config, _read_weights(folder / _WEIGHTS, config)),
        config.model_name,
        None if config.hook_name is None else _layer(config.hook_name),
        bool((config.model_from_pretrained_kwargs or {}).get("center_writing_weights")),
        config.prepend_bos is not False,
    )


def read_labels(path: Path, width: int) -> dict[int, str]:
    """Each concept's first label, from Neuronpedia's table of `index` and `description`."""
    labels: dict[int, str] = {}
    for row in read_rows(path):
        index = row.required("index", "concept", "feature", "latent")
        if not (index.isdecimal() and int(index) < width):
            raise row.fault(f"the concepts are numbered 0 to {width - 1}, and this is {index}")
        if not row.has(*(roles := ("description", "label", "explanation"))):
            raise row.fault("there is no description column")
        if label := " ".join(row.text(*roles).split()):
            labels.setdefault(int(index), label)
    return labels


def _read_config(path: Path) -> _Config:
    try:
        fields = orjson.loads(path.read_bytes())
        return _Config.model_validate({**fields, **fields.get("metadata", {})})
    except ValidationError as error:
        raise InvalidInput(f"{path}: {describe(error)}") from error
    except (orjson.JSONDecodeError, TypeError) as error:
        raise InvalidInput(f"{path} is not a SAELens configuration: {error}") from error


def _read_weights(path: Path, config: _Config) -> dict[str, Floats]:
    try:
        weights = {name: tensor.float().numpy() for name, tensor in load_file(path).items()}
    except SafetensorError as error:
        raise InvalidInput(f"{path} is damaged: {error}") from error
    inner, outer = config.d_in, config.d_sae
    shapes = {
        "W_enc": (inner, outer),
        "b_enc": (outer,),
        "W_dec": (outer, inner),
        "b_dec": (inner,),
    }
    if config.architecture == "jumprelu":
        shapes["threshold"] = (outer,)
    for name, shape in shapes.items():
        if name not in weights or weights[name].shape != shape:
            raise InvalidInput(f"{path} has no {name} of shape {shape}, which {_CONFIG} calls for")
    return weights


def _dictionary(config: _Config, weights: dict[str, Floats]) -> Dictionary:
    encoder, bias, decoder = weights["W_enc"], weights["b_enc"], weights["W_dec"]
    if config.apply_b_dec_to_input:
        bias = bias - weights["b_dec"] @ encoder
    if config.rescale_acts_by_decoder_norm:
        norms = np.linalg.norm(decoder, axis=1)
        encoder, bias, decoder = encoder * norms, bias * norms, decoder / norms[:, None]
    return Dictionary(
        encoder=encoder,
        encoder_bias=bias,
        threshold=np.maximum(weights.get("threshold", np.zeros_like(bias)), 0),
        decoder=decoder * weights.get("scaling_factor", np.ones_like(bias))[:, None],
        decoder_bias=weights["b_dec"],
        top_k=config.activation_fn_kwargs.get("k")
        or (config.k if config.architecture == "topk" else None),
        normalization=_NORMALIZATIONS.get(config.normalize_activations, "none"),
    )


def _layer(hook: str) -> int:
    if found := _LENS_HOOK.fullmatch(hook):
        return int(found[1]) + (found[2] == "post")
    if found := _MODULE_HOOK.fullmatch(hook):
        return int(found[1]) + 1
    raise InvalidInput(
        f"this autoencoder reads {hook}, and Assay reads only the residual stream between "
        "blocks (hook_resid_pre, hook_resid_post, or a block's output)"
    )
