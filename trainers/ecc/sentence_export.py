"""Turns a sentence-transformer into an encoder that serves without torch."""

from collections.abc import Sequence
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

from gateway_plugin.errors import InvalidInput
from gateway_plugin.routing.sentence_encoder import SentenceEncoder
from trainers.ecc.lexicon import fit_language, starter_vocabulary
from trainers.exporting import onnx as onnx_export

_MOST_TOKENS = 256
# English models have vocabularies of 30,000 to 50,000, and multilingual ones of over 100,000.
_MULTILINGUAL_FROM = 80_000
_SAMPLES = ("A short text.", "A longer one shows that the export has not fixed the length.")


class _UnitEmbedding(torch.nn.Module):
    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        features = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        return torch.nn.functional.normalize(self.model(features)["sentence_embedding"])


def export_encoder(name: str, prompts: Sequence[str], folder: Path) -> SentenceEncoder:
    """Export the hub model or folder `name` as int8 ONNX, in a `folder` that must outlive it."""
    try:
        model = SentenceTransformer(name, device="cpu").float()
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInput(f"cannot load the sentence-transformer {name!r}: {cause}") from error
    tokenizer = model.tokenizer.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(model.max_seq_length, _MOST_TOKENS))

    module, exact, small = _UnitEmbedding(model), folder / "fp32.onnx", folder / "int8.onnx"
    samples = [{"input_ids": torch.tensor([tokenizer.encode(text).ids])} for text in _SAMPLES]
    onnx_export.export(module, samples[0], exact)
    onnx_export.check_parity(module, exact, samples)
    onnx_export.quantize(exact, small)
    english = tokenizer.get_vocab_size() < _MULTILINGUAL_FROM
    language = fit_language(starter_vocabulary(), prompts) if english else None
    return SentenceEncoder(small, tokenizer, language)
