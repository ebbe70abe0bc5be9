"""Any sentence-transformer, exported to ONNX with its pooling."""

import shutil
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from tokenizers import Tokenizer

from gateway_plugin.artifacts.artifact import Artifact
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.numeric.onnx_session import open_session
from gateway_plugin.routing.encoder import excerpt
from gateway_plugin.routing.language import FOREIGNNESS, LanguageCheck
from gateway_plugin.routing.tokens import CachedTokenizer, without_surrogates

_NETWORK = "encoder.onnx"
_TOKENIZER = "encoder_tokenizer.json"


class SentenceEncoder:
    """Embeds prompts with an ONNX model. Only an English one has a `language` check."""

    name: ClassVar[str] = "sentence-transformer"
    blocking: ClassVar[bool] = True

    def __init__(self, network: Path, tokenizer: Tokenizer, language: LanguageCheck | None) -> None:
        self._network, self._tokenizer, self._language = network, tokenizer, language
        self._session = open_session(network)
        self.subject_size = len(self._embed("size"))

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        guarded = artifact.has(FOREIGNNESS)
        return cls(
            artifact.file(_NETWORK),
            Tokenizer.from_file(str(artifact.file(_TOKENIZER))),
            LanguageCheck.load(artifact, CachedTokenizer.load(artifact)) if guarded else None,
        )

    def save(self, folder: Path) -> None:
        shutil.copyfile(self._network, folder / _NETWORK)
        self._tokenizer.save(str(folder / _TOKENIZER), pretty=False)
        if self._language:
            self._language.save(folder)

    def encode(self, text: str) -> Floats:
        text, language = without_surrogates(excerpt(text)), self._language
        if not text.strip() or (language and language.is_foreign(language.tokens.terms(text)[0])):
            return np.zeros(self.subject_size, np.float32)
        return self._embed(text)

    def _embed(self, text: str) -> Floats:
        ids = np.array([self._tokenizer.encode(text).ids or [0]], np.int64)
        embedding: Floats = self._session.run(None, {"input_ids": ids})[0][0]
        return embedding
