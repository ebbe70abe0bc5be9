"""An SAE's tokenizer, settings and weights, which training and serving share."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel
from safetensors.numpy import save_file

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.profiles.dictionary import Dictionary, Normalization
from gateway_plugin.profiles.tokens import PromptTokenizer

_SETTINGS, _TOKENIZER, _DICTIONARY = "encoder.json", "tokenizer.json", "dictionary.safetensors"


class ActivationSource(BaseModel):
    """Where the hidden states come from. `centered` states have their own mean taken away."""

    model: str
    layer: int
    centered: bool
    max_tokens: int
    prefix: tuple[int, ...]
    templates: tuple[str, ...]


class _Settings(BaseModel):
    source: ActivationSource
    top_k: int | None
    normalization: Normalization


@dataclass(frozen=True)
class ConceptSpace:
    """All that turns a prompt into concept activations, except the language model."""

    source: ActivationSource
    tokenizer_json: str
    dictionary: Dictionary

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        settings = _Settings.model_validate(artifact.json(_SETTINGS))
        dictionary = Dictionary(
            **artifact.tensors(_DICTIONARY),
            top_k=settings.top_k,
            normalization=settings.normalization,
        )
        definition = artifact.file(_TOKENIZER).read_text(encoding="utf-8")
        return cls(settings.source, definition, dictionary)

    def save(self, folder: Path) -> None:
        settings = _Settings(
            source=self.source,
            top_k=self.dictionary.top_k,
            normalization=self.dictionary.normalization,
        )
        (folder / _SETTINGS).write_text(settings.model_dump_json(indent=2), encoding="utf-8")
        (folder / _TOKENIZER).write_text(self.tokenizer_json, encoding="utf-8")
        save_file(self.dictionary.tensors(), folder / _DICTIONARY)

    def tokenizer(self, more_templates: Iterable[str] = ()) -> PromptTokenizer:
        source = self.source
        templates = (*source.templates, *more_templates)
        return PromptTokenizer(self.tokenizer_json, source.max_tokens, source.prefix, templates)
