"""Fits a top-k sparse autoencoder (Gao et al., arXiv 2406.04093) to a stream of hidden states."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.profiles.dictionary import Dictionary, Normalization, normalize
from trainers.reports.progress import progress

BATCH_TOKENS = 256
_NORMALIZATION: Normalization = "constant_norm"
_PROMPTS_A_CONCEPT = 10
_LEARNING_RATE = 2e-3
_STEPS_BETWEEN_REVIVALS = 100
# The rest of the run revives nothing, and its learning rate falls to zero.
_STEADY_SHARE = 0.7


class _Autoencoder(torch.nn.Module):
    def __init__(self, sample: torch.Tensor, width: int, top_k: int) -> None:
        """Each concept starts as a real token's direction, and so fires from the first step."""
        super().__init__()
        self.top_k = top_k
        center = sample.mean(0)
        directions = functional.normalize(sample[:width] - center)
        self.center = torch.nn.Parameter(center)
        self.encoder = torch.nn.Parameter(directions / math.sqrt(top_k))
        self.bias = torch.nn.Parameter(torch.zeros(width))
        self.decoder = torch.nn.Parameter(directions)

    def forward(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The reconstruction's residuals, and the concepts that fired."""
        centered = states - self.center
        values, chosen = functional.linear(centered, self.encoder, self.bias).topk(self.top_k)
        rebuilt = functional.embedding_bag(
            chosen, self.decoder, per_sample_weights=values.relu(), mode="sum"
        )
        return centered - rebuilt, chosen[values > 0]

    @torch.no_grad()
    def revive(self, dead: torch.Tensor, residuals: torch.Tensor) -> int:
        """Point dead concepts at what is reconstructed worst. Returns how many."""
        dead = dead[: len(residuals)]
        directions = functional.normalize(residuals[residuals.norm(dim=1).topk(len(dead)).indices])
        self.decoder[dead] = directions
        self.encoder[dead] = directions * self.encoder.norm(dim=1).median()
        self.bias[dead] = 0
        return len(dead)

    @torch.no_grad()
    def dictionary(self) -> Dictionary:
        return Dictionary(
            encoder=self.encoder.T.contiguous().numpy(),
            encoder_bias=(self.bias - self.encoder @ self.center).numpy(),
            threshold=np.zeros(len(self.bias), np.float32),
            decoder=self.decoder.detach().numpy(),
            decoder_bias=self.center.detach().numpy(),
            top_k=self.top_k,
            normalization=_NORMALIZATION,
        )


def default_shape(
    prompts: int, width: int | None = None, top_k: int | None = None, steps: int | None = None
) -> tuple[int, int, int]:
    """Width, top-k and steps. Few prompts get few, broad concepts, with enough items to test."""
    usual = 2 ** round(math.log2(min(max(prompts / _PROMPTS_A_CONCEPT, 32), 1024)))
    width = width or max(usual, top_k or 0)
    return width, top_k or min(width, 8 if width >= 128 else 4), steps or max(500, 2 * width)


def fit_dictionary(
    batches: Iterator[Floats], width: int, top_k: int, steps: int
) -> tuple[Dictionary, int]:
    """Fit the SAE, and count its revivals: restarts of concepts that had stopped firing."""
    stream = (torch.from_numpy(normalize(batch, _NORMALIZATION)) for batch in batches)
    model = _Autoencoder(torch.cat(list(islice(stream, width // BATCH_TOKENS + 4))), width, top_k)
    optimizer = torch.optim.Adam(model.parameters(), _LEARNING_RATE, fused=True)
    fired = torch.zeros(width, dtype=torch.bool)
    revived = 0
    with progress("fitting", steps) as advance:
        for step, states in enumerate(islice(stream, steps), 1):
            left = (1 - (step - 1) / steps) / (1 - _STEADY_SHARE)
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1, left)
            residuals, active = model(states)
            optimizer.zero_grad()
            residuals.square().mean().backward()
            optimizer.step()
            model.decoder.data /= model.decoder.data.norm(dim=1, keepdim=True).clamp(min=1e-8)
            fired[active] = True
            if step % _STEPS_BETWEEN_REVIVALS == 0 and left >= 1:
                revived += model.revive(torch.where(~fired)[0], residuals)
                fired[:] = False
            advance(1)
    return model.dictionary(), revived
