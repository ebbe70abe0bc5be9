"""A sparse autoencoder at inference: hidden states in, concept activations out."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from gateway_plugin.numeric.arrays import Floats

Normalization: TypeAlias = Literal["none", "constant_norm", "layer_norm"]
_EPSILON = 1e-5


def normalize(states: Floats, how: Normalization) -> Floats:
    if how == "none":
        return states
    if how == "layer_norm":
        states = states - states.mean(-1, keepdims=True)
        scale = states.std(-1, ddof=1, keepdims=True)
    else:
        scale = np.sqrt(np.square(states).mean(-1, keepdims=True))
    scaled: Floats = states / (scale + _EPSILON)
    return scaled


@dataclass(frozen=True)
class Dictionary:
    """An SAE's weights. A concept fires above its `threshold`, and only among a token's `top_k`.

    That covers ReLU (thresholds of zero), JumpReLU and top-k autoencoders. `encoder` is dimensions
    x concepts, and `decoder` is concepts x dimensions.
    """

    encoder: Floats
    encoder_bias: Floats
    threshold: Floats
    decoder: Floats
    decoder_bias: Floats
    top_k: int | None
    normalization: Normalization

    @property
    def width(self) -> int:
        return len(self.encoder_bias)

    def encode(self, states: Floats) -> Floats:
        """The activation of each concept on each token: tokens x concepts."""
        pre_activation = normalize(states, self.normalization) @ self.encoder + self.encoder_bias
        fires = pre_activation > self.threshold
        if self.top_k is not None and self.top_k < self.width:
            fires &= (
                pre_activation >= np.partition(pre_activation, -self.top_k)[:, -self.top_k, None]
            )
        return pre_activation * fires

    def decode(self, codes: Floats) -> Floats:
        """An estimate of the normalised states."""
        return codes @ self.decoder + self.decoder_bias

    def tensors(self) -> dict[str, Floats]:
        names = ("encoder", "encoder_bias", "threshold", "decoder", "decoder_bias")
        return {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in names}


def mean_pool(codes: Floats) -> Floats:
    """A prompt's activation of each concept: the mean over its tokens, or zero without any."""
    mean: Floats = codes.sum(0) / max(len(codes), 1)
    return mean
