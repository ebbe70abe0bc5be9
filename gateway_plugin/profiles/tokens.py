"""The tokens of a prompt that count toward its concepts: not the special ones, nor a template's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from gateway_plugin.numeric.arrays import Bools, Ints
from gateway_plugin.routing.tokens import without_surrogates

_NGRAM_WORDS = 6
_MOST_CHARS = 32_000
_MOST_CHARS_PER_TOKEN = 16
_CONTEXT_CHARS = 80
_OPTION_LETTER = re.compile(r"(?m)^[ \t]*\(?[A-Z][.)](?=\s)")


@dataclass(frozen=True)
class TokenizedPrompt:
    """The tokens of `text`, the part of a prompt that was read. `spans` are offsets into it."""

    text: str
    ids: Ints
    spans: Ints
    kept: Bools


def word_ngrams(prompt: str) -> Iterator[tuple[str, int, int]]:
    """Each word n-gram, with its start and end. Templates are made of these."""
    words = list(re.finditer(r"\S+", prompt[:_MOST_CHARS]))
    texts = [word[0] for word in words]
    for index, last in enumerate(words[_NGRAM_WORDS - 1 :]):
        yield " ".join(texts[index : index + _NGRAM_WORDS]), words[index].start(), last.end()


class PromptTokenizer:
    """Tokenizes a prompt after `prefix`, and masks its templates. Threads may share it."""

    def __init__(
        self, definition: str, max_tokens: int, prefix: Sequence[int], templates: Iterable[str]
    ) -> None:
        self._tokenizer = Tokenizer.from_str(definition)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens - len(prefix))
        self._tokenizer.encode_special_tokens = True
        self._window = max_tokens * _MOST_CHARS_PER_TOKEN
        self._prefix = list(prefix)
        self._templates = frozenset(templates)

    def __call__(self, prompt: str) -> TokenizedPrompt:
        prompt = without_surrogates(prompt[:_MOST_CHARS])
        content = self._content(prompt)
        # Long instructions or worked examples would otherwise use up the token limit.
        start = prompt.rfind(" ", 0, max(0, int(content.argmax()) - _CONTEXT_CHARS)) + 1
        encoding = self._tokenizer.encode(prompt[start : start + self._window])
        spans = np.array([(0, 0)] * len(self._prefix) + encoding.offsets, np.int32).reshape(-1, 2)
        written = spans[:, 1] > spans[:, 0]
        kept = written & content[start + spans[:, 1] - 1]
        return TokenizedPrompt(
            prompt[start : start + spans.max(initial=0)],
            np.array(self._prefix + encoding.ids, np.int64),
            spans,
            kept if kept.any() else written,
        )

    def _content(self, prompt: str) -> Bools:
        """For each character and one past the end, whether it belongs to this prompt alone."""
        content = np.array([not character.isspace() for character in prompt] + [False])
        for letter in _OPTION_LETTER.finditer(prompt):
            content[letter.start() : letter.end()] = False
        if self._templates:
            for ngram, start, end in word_ngrams(prompt):
                if ngram in self._templates:
                    content[start:end] = False
        return content
