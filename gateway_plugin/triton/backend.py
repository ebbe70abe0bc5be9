"""What every model does for Triton's Python backend. It can be imported only there."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import orjson
import triton_python_backend_utils as backend

from gateway_plugin.artifacts.artifact import Artifact, Kind
from gateway_plugin.artifacts.store import Store
from gateway_plugin.errors import AssayError
from gateway_plugin.triton import wire
from gateway_plugin.triton.metrics import InstanceMetrics
from gateway_plugin.triton.versions import Versions

T = TypeVar("T")
Answer = Mapping[str, Any]
Result = Answer | AssayError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
# gRPC sends a request's error in a header, and drops a reply whose headers are too long.
_LONGEST_ERROR = 500


class Model(ABC, Generic[T]):
    """A Triton model that follows the artifact store, whatever the model control mode is.

    `BLANK` holds each output's value for a row that lacks it. `began` is when the batch started.
    """

    KIND: ClassVar[Kind]
    BLANK: ClassVar[Answer]

    @abstractmethod
    def load(self, artifact: Artifact) -> T:
        """Build and warm a version, off the request path."""

    @abstractmethod
    def answer(self, rows: Sequence[wire.Row]) -> list[Answer]:
        """The outputs of each row. The rows have the same `options`."""

    def initialize(self, args: Mapping[str, str]) -> None:
        self.name = args["model_name"]
        self.device = int(args["model_instance_device_id"])
        logging.basicConfig(format=f"assay {self.name}: %(message)s", level=logging.INFO)
        root = orjson.loads(args["model_config"])["parameters"].get("artifacts")
        self.versions = Versions(Store(root and Path(root["string_value"])), self.KIND, self.load)
        self.metrics = InstanceMetrics(self.name)
        self._refresh()
        self._stopping = threading.Event()
        self._follower = threading.Thread(target=self._follow_store, daemon=True)
        self._follower.start()

    def execute(self, requests: Sequence[Any]) -> list[Any]:
        self.began = time.monotonic()
        tables = [_rows_of(request) for request in requests]
        results = self._results([row for table in tables for row in table])
        self.count(results)
        remaining = iter(results)
        return [self._response(list(islice(remaining, len(table)))) for table in tables]

    def finalize(self) -> None:
        self._stopping.set()
        self._follower.join()
        self.metrics.clear()

    def run_groups(
        self, run: Callable[[list[wire.Row]], list[Result]], groups: list[list[wire.Row]]
    ) -> Iterable[list[Result]]:
        return map(run, groups)

    def count(self, results: Sequence[Result]) -> None:
        outcomes = (wire.error_code(r) if isinstance(r, AssayError) else "ok" for r in results)
        self.metrics.outcomes.extend(outcomes)

    def _results(self, rows: list[wire.Row]) -> list[Result]:
        groups: dict[bytes | None, list[wire.Row]] = defaultdict(list)
        for row in rows:
            groups[row.get("options")].append(row)
        done = self.run_groups(self._isolating_failures, list(groups.values()))
        by_options = dict(zip(groups, map(iter, done), strict=True))
        return [next(by_options[row.get("options")]) for row in rows]

    def _isolating_failures(self, rows: list[wire.Row]) -> list[Result]:
        """When rows fail together, each is tried alone, so that a bad one takes no other along."""
        try:
            return list(self.answer(rows))
        except Exception as error:
            if len(rows) > 1:
                return [result for row in rows for result in self._isolating_failures([row])]
            if isinstance(error, AssayError):
                return [error]
            log.exception("a row failed")
            return [AssayError(f"the {self.name} model failed: see Triton's log")]

    def _response(self, results: list[Result]) -> Any:
        """A request fails only when all of its rows do. Otherwise `error` says which did."""
        failures = [result for result in results if isinstance(result, AssayError)]
        if len(failures) == len(results):
            return backend.InferenceResponse(error=_triton_error(failures[0]))
        answers = [
            {"error": wire.dump_error(result).encode()}
            if isinstance(result, AssayError)
            else result
            for result in results
        ]
        blank = {**self.BLANK, "error": b""}
        names = [name for name in blank if name == "error" or any(name in row for row in answers)]
        return backend.InferenceResponse(
            [_tensor(name, [row.get(name, blank[name]) for row in answers]) for name in names]
        )

    def _refresh(self) -> None:
        self.versions.slot.refresh()
        self.metrics.report(self.versions.slot)

    def _follow_store(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                self._refresh()
            except Exception:
                log.exception("looking for new versions failed, and will be tried again")


def _rows_of(request: Any) -> list[wire.Row]:
    columns = {tensor.name(): tensor.as_numpy().ravel() for tensor in request.inputs()}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _triton_error(error: AssayError) -> Any:
    # Not a constant: the backend adds `TritonError` to its module after the model is imported.
    kind = backend.TritonError
    status = {
        "invalid_input": kind.INVALID_ARG,
        "not_found": kind.NOT_FOUND,
        "internal": kind.INTERNAL,
    }.get(wire.error_code(error), kind.UNAVAILABLE)
    return kind(wire.dump_error(error)[:_LONGEST_ERROR], status)


def _tensor(name: str, cells: list[Any]) -> Any:
    if isinstance(cells[0], bytes):
        return backend.Tensor(name, wire.column(cells))
    return backend.Tensor(name, np.array(cells, np.float64).reshape(len(cells), -1))
