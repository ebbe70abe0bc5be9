"""A Hugging Face model, run only as far as the layer whose hidden states are wanted."""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.profiles.tokens import TokenizedPrompt

_BATCH_TOKENS = 2048


class _StopForward(Exception):
    """Carries the hidden states out of a forward pass that need go no further."""


class Backbone(torch.nn.Module):
    """Gives hidden states. Layer 0 is the embeddings, and n block n's output before any final norm.

    `centered` subtracts each state's own mean, as TransformerLens does for some published SAEs.
    """

    def __init__(self, name: str, layer: int | None, centered: bool = False) -> None:
        super().__init__()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.tokenizer, model = _download(name, "auto" if self.device.type == "cuda" else "float32")
        config = model.config.get_text_config()
        depth = config.num_hidden_layers
        self.layer: int = _default_layer(model, depth) if layer is None else layer
        if self.layer > depth:
            raise InvalidInput(f"{name} has layers 0 to {depth}, and no layer {self.layer}")
        self.dimensions: int = config.hidden_size
        self.max_tokens: int = min(
            self.tokenizer.model_max_length, getattr(config, "max_position_embeddings", 2**20)
        )
        self.centered = centered
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        config.use_cache = False
        self._stops_early = _stop_at(self.model, self.layer, depth)
        self.to(self.device).eval()

    def prefix_tokens(self) -> tuple[int, ...]:
        """A token to put first where the tokenizer puts none: a decoder's first state is noise."""
        own = self.tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
        marks = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        return () if any(own) else tuple(mark for mark in marks if mark is not None)[:1]

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        try:
            states: torch.Tensor = self.model(
                input_ids=input_ids,
                attention_mask=attention_mask,
                output_hidden_states=not self._stops_early,
            ).hidden_states[self.layer]
        except _StopForward as stop:
            states = stop.args[0]
        return states - states.mean(-1, keepdim=True) if self.centered else states

    def states(self, prompts: Sequence[TokenizedPrompt]) -> Iterator[tuple[int, Floats]]:
        """Each prompt's index and the states of its kept tokens, longest prompt first."""
        order = sorted(range(len(prompts)), key=lambda index: -len(prompts[index].ids))
        done = 0
        while done < len(order):
            size = max(1, _BATCH_TOKENS // max(1, len(prompts[order[done]].ids)))
            batch = order[done : done + size]
            done += size
            hidden = self._run([torch.from_numpy(prompts[index].ids) for index in batch])
            for index, row in zip(batch, hidden, strict=True):
                yield index, row[: len(prompts[index].ids)][prompts[index].kept]

    def _run(self, rows: list[torch.Tensor]) -> Floats:
        ids = pad_sequence(rows, batch_first=True).to(self.device)
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=_has_fast_bfloat16()):
            return self.forward(ids, mask.to(self.device)).float().cpu().numpy()


def _download(name: str, dtype: str) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(name, dtype=dtype, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f"cannot load {name}: {str(error).splitlines()[0]} "
            "(--encoder takes a Hugging Face model's name or folder)"
        ) from error
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InvalidInput(f"{name} has no tokenizer.json, which marking tokens needs")
    return tokenizer, model


def _default_layer(model: Any, depth: int) -> int:
    """An encoder's last layer. A decoder's last layers hold the next token more than the topic."""
    causal = any(getattr(module, "is_causal", False) for module in model.modules())
    return max(1, depth * 2 // 3) if causal else depth


def _stop_at(model: torch.nn.Module, layer: int, depth: int) -> bool:
    """Drop the later blocks. False for a model with no plain list of them, which runs whole."""

    def before(_: object, inputs: tuple[Any, ...], named: dict[str, Any]) -> NoReturn:
        raise _StopForward(inputs[0] if inputs else named["hidden_states"])

    def after(_: object, __: object, output: Any) -> NoReturn:
        raise _StopForward(output[0] if isinstance(output, tuple | list) else output)

    for blocks in model.modules():
        if isinstance(blocks, torch.nn.ModuleList) and len(blocks) == depth:
            del blocks[max(layer, 1) :]
            if layer:
                blocks[-1].register_forward_hook(after)
            else:
                blocks[0].register_forward_pre_hook(before, with_kwargs=True)
            return True
    return False


def _has_fast_bfloat16() -> bool:
    """Whether the CPU has bfloat16, which is then thrice as fast as float32, and else slower."""
    return bool(torch.cpu._is_avx512_bf16_supported())
