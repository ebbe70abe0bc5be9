"""The model of each judge network, and the `cascade` model that calls them."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar

import triton_python_backend_utils as backend

from gateway_plugin.arrays import Floats
from gateway_plugin.artifacts.artifact import JUDGE, Artifact
from gateway_plugin.errors import AssayError, NotFound
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.case import LONGEST_OUTPUT, LONGEST_QUERY, bounded
from gateway_plugin.judging.tiers import SIGNALS, OnnxTier, Tier, published_tiers
from gateway_plugin.triton import wire
from gateway_plugin.triton.backend import Answer, Model, Result

_GROUPS_AT_ONCE = 8


class TierBackend(Model[Tier | None]):
    """The network that the model is named for. It is ready even while that is unpublished."""

    KIND = JUDGE
    BLANK: ClassVar[Answer] = {"signals": [math.nan] * SIGNALS}

    def load(self, artifact: Artifact) -> Tier | None:
        if self.name not in published_tiers(artifact):
            return None
        return OnnxTier(artifact, self.name, device=self.device)

    def answer(self, rows: Sequence[wire.Row]) -> list[Answer]:
        tier = self.versions.get(wire.TierOptions.read(rows[0], "options").artifact_version)
        if tier is None:
            raise NotFound(f"the {self.name} tier is not published")
        pairs = [
            (
                bounded(wire.text(row, "query"), LONGEST_QUERY),
                bounded(wire.text(row, "output"), LONGEST_OUTPUT),
            )
            for row in rows
        ]
        return [{"signals": signals} for signals in tier.read(pairs)]


@dataclass(frozen=True)
class BlsTier:
    """Another model of this server, held to the version whose thresholds will read its signals."""

    name: str
    version: str

    def read(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        columns = {
            "query": [query.encode() for query, _ in pairs],
            "output": [output.encode() for _, output in pairs],
            "options": [wire.TierOptions(artifact_version=self.version).dump()] * len(pairs),
        }
        response = backend.InferenceRequest(
            model_name=self.name,
            inputs=[backend.Tensor(name, wire.column(cells)) for name, cells in columns.items()],
            requested_output_names=["signals", "error"],
        ).exec()
        if response.has_error():
            raise wire.read_error(response.error().message())
        outputs = {tensor.name(): tensor.as_numpy() for tensor in response.output_tensors()}
        wire.raise_first_error(outputs["error"])
        # The tensor's memory goes back to Triton with the response.
        signals: Floats = outputs["signals"].copy()
        return signals


class CascadeBackend(Model[Cascade]):
    KIND = JUDGE
    BLANK: ClassVar[Answer] = {"score": math.nan, "tier": b"", "verdict": b""}

    def initialize(self, args: Mapping[str, str]) -> None:
        super().initialize(args)
        self._threads = ThreadPoolExecutor(_GROUPS_AT_ONCE)

    def load(self, artifact: Artifact) -> Cascade:
        # Every network is run once here, so that a version with a broken one is refused whole.
        Cascade.load(artifact)
        tiers = {name: BlsTier(name, artifact.version) for name in published_tiers(artifact)}
        return Cascade(artifact, tiers)

    def answer(self, rows: Sequence[wire.Row]) -> list[Answer]:
        options = wire.ScoreOptions.read(rows[0], "options")
        allowed = options.timeout_ms
        verdicts = self.versions.get(options.artifact_version).judge(
            [wire.read_submission(row) for row in rows],
            options.for_cascade(),
            None if allowed is None else self._began + allowed / 1000,
        )
        return [
            {"score": one.score, "tier": one.tier.encode(), "verdict": wire.dump_verdict(one)}
            for one in verdicts
        ]

    def run_groups(
        self, run: Callable[[list[wire.Row]], list[Result]], groups: list[list[wire.Row]]
    ) -> Iterable[list[Result]]:
        """Side by side, so that the networks have work queued while this process prepares more."""
        self._began = time.monotonic()
        return self._threads.map(run, groups)

    def count(self, results: Sequence[Result]) -> None:
        super().count(results)
        scored = (result for result in results if not isinstance(result, AssayError))
        self.metrics.exits.count("tier", (result["tier"].decode() for result in scored))

    def finalize(self) -> None:
        super().finalize()
        self._threads.shutdown()
