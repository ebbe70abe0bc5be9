"""A tool is a schema of its arguments, and what it does to a draft."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from gateway_plugin.fileio.schema import Section
from trainers.benchmark_agent.draft import Draft, Modality
from trainers.benchmark_agent.pool import Pool
from trainers.llm import Client


class Rejected(Exception):
    """This item cannot be used. The message is one of a few, since rejections are tallied by it."""


@dataclass(frozen=True)
class ToolRuntime:
    """What tools work with. `purpose` is the subtask's description; media goes in `scratch`."""

    pool: Pool
    purpose: str
    scratch: Path
    seed: int
    llm: Client | None

    def rng(self, draft: Draft) -> np.random.Generator:
        """The draft's random generator. Every run gets the same, so a rerun hits the cache."""
        name = repr((self.seed, draft.dataset, draft.source.id, draft.steps))
        return np.random.default_rng(list(hashlib.sha256(name.encode()).digest()))

    def save_media(self, media: bytes, suffix: str) -> Path:
        path = self.scratch / media_name(media, suffix)
        path.write_bytes(media)
        return path


def media_name(media: bytes, suffix: str) -> str:
    """A file name from the content, since a name from the pool could give the answer away."""
    return hashlib.sha256(media).hexdigest()[:20] + suffix.lower()


class Tool(Section, ABC):
    """The docstring of a subclass is what an LLM is told of it."""

    takes: ClassVar[Modality | None] = None
    gives: ClassVar[Modality | None] = None
    needs_llm: ClassVar[bool] = False

    @abstractmethod
    async def apply(self, draft: Draft, runtime: ToolRuntime) -> Draft: ...
