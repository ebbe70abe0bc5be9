"""From a prompt to its features. Training and serving both come through here."""

from pathlib import Path
from typing import ClassVar, Protocol

from gateway_plugin.numeric.arrays import Floats

_HEAD_CHARS = 3072
_TAIL_CHARS = 1024
READ_CHARS = _HEAD_CHARS + _TAIL_CHARS


class Encoder(Protocol):
    """Embeds a prompt. `blocking` says that this takes too long for an event loop.

    The first `subject_size` numbers of a vector say what the text is about.
    """

    name: ClassVar[str]
    blocking: ClassVar[bool]
    subject_size: int

    def encode(self, text: str) -> Floats:
        """A float32 vector of about unit length, or zeros for text in a language it cannot read."""

    def save(self, folder: Path) -> None: ...


def excerpt(text: str) -> str:
    """The two ends of a long prompt, since the instruction stands at one or the other."""
    if len(text) <= READ_CHARS:
        return text
    return f"{text[:_HEAD_CHARS]}\n{text[-_TAIL_CHARS:]}"
