"""Builds each tier's network from a pretrained model, on the hub or in a folder."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForQuestionAnswering, AutoTokenizer
from transformers.utils import logging

from gateway_plugin.errors import InvalidInput
from gateway_plugin.judging.encoding import Encoder
from trainers.judges.networks import CrossEncoder, TextCNN

_WORD_VECTOR_WIDTH = 96
_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")


@dataclass(frozen=True)
class Recipe:
    """Hyperparameters. Its repr names checkpoints. `cheat_share` is cheats for each honest row."""

    tier: str
    backbone: str
    epochs: int
    batch_size: int
    learning_rate: float
    cheat_share: float
    seed: int = 0


RECIPES = {
    recipe.tier: recipe
    for recipe in (
        Recipe("textcnn", "sentence-transformers/all-MiniLM-L6-v2", 3, 64, 1e-3, 1.2),
        Recipe("minilm", "cross-encoder/ms-marco-MiniLM-L6-v2", 1, 16, 1e-4, 1.0),
        Recipe("deberta", "microsoft/deberta-v3-base", 1, 16, 3e-5, 1.0),
    )
}


def build(recipe: Recipe) -> tuple[TextCNN | CrossEncoder, Encoder]:
    backbone = recipe.backbone
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(backbone)
        # A pass or two cannot overfit, and on a CPU dropout is a third of the work.
        config.update({name: 0.0 for name in _DROPOUTS if hasattr(config, name)})
        model = AutoModel.from_pretrained(
            backbone, config=config, attn_implementation="eager", dtype=torch.float32
        )
        pointer = _pretrained_pointer(backbone, config)
        encoder = Encoder(AutoTokenizer.from_pretrained(backbone).backend_tokenizer)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InvalidInput(
            f"cannot load {backbone}: {cause}\nName another model, or a folder, with --backbone."
        ) from error
    table = model.get_input_embeddings().requires_grad_(False).weight
    torch.manual_seed(recipe.seed)
    if recipe.tier == "textcnn":
        return TextCNN(_reduce(table)), encoder
    return CrossEncoder(model, pointer), encoder


def _pretrained_pointer(backbone: str, config: Any) -> torch.nn.Linear | None:
    """The span head of a model that was tuned for question answering, or else None."""
    if not any(name.endswith("ForQuestionAnswering") for name in config.architectures or ()):
        return None
    model = AutoModelForQuestionAnswering.from_pretrained(backbone, dtype=torch.float32)
    pointer: torch.nn.Linear = model.qa_outputs
    return pointer


def _reduce(table: torch.Tensor) -> torch.Tensor:
    """Whitened principal components, which leave the table a quarter of the size."""
    left, _, _ = torch.linalg.svd(table - table.mean(0), full_matrices=False)
    reduced: torch.Tensor = left[:, :_WORD_VECTOR_WIDTH] * len(table) ** 0.5 / 2
    return reduced.contiguous()
