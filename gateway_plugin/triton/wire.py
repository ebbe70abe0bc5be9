"""What travels in the tensors. The gateway's engine and the models both come through here."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter, ValidationError, model_validator

from gateway_plugin import errors
from gateway_plugin.fileio.schema import Section, describe
from gateway_plugin.judging.verdict import JudgeOptions, Peer, Submission, Verdict
from gateway_plugin.routing.decision import (
    MAX_QUALITY,
    Candidate,
    Comparison,
    Decision,
    Needs,
    Offer,
    Reason,
    RouteQuery,
    parse_quality,
)

ROUTER_MODEL = "router"
CASCADE_MODEL = "cascade"

Row = Mapping[str, bytes]
"""One row of a request: a cell for each input, by its name."""

_Prior = Annotated[float, Field(ge=0, le=10)]
_VERDICT = TypeAdapter(Verdict)
_ERRORS: dict[str, type[errors.AssayError]] = {
    "invalid_input": errors.InvalidInput,
    "not_found": errors.NotFound,
    "deadline_exceeded": errors.DeadlineExceeded,
    "unavailable": errors.Unavailable,
    "internal": errors.AssayError,
}


class _Cell(Section):
    """A JSON object in an optional input. An empty cell has every default."""

    @classmethod
    def read(cls, row: Row, name: str) -> Self:
        try:
            return cls.model_validate_json(row.get(name) or b"{}")
        except ValidationError as error:
            raise errors.InvalidInput(f"`{name}`: {describe(error)}") from error

    def dump(self) -> bytes:
        """Defaults are left out, so that a field added later does not trouble an older server."""
        return self.model_dump_json(exclude_defaults=True).encode()


class RouteOptions(_Cell):
    earlier_turns: tuple[str, ...] = ()
    quality: float | str = 1.0
    needs: Needs = Needs()
    probe: tuple[Comparison, ...] = ()
    pool: tuple[Offer, ...] | None = None

    @model_validator(mode="after")
    def _check_amounts(self) -> Self:
        if any(min(offer.input_price, offer.output_price) < 0 for offer in self.pool or ()):
            raise ValueError("a price cannot be negative")
        if min(self.needs.input_tokens or 0, self.needs.max_output_tokens or 0) < 0:
            raise ValueError("a number of tokens cannot be negative")
        return self

    def query(self, prompt: str) -> RouteQuery:
        turns = (*self.earlier_turns, prompt)
        return RouteQuery(turns, parse_quality(self.quality), self.needs, self.probe)


class ScoreOptions(_Cell):
    artifact_version: str | None = None
    tier: str | None = None
    budget_ms: float | None = Field(default=None, ge=0)
    timeout_ms: float | None = None
    audit_secret: str = ""
    audit_share: float = Field(default=0.0, ge=0, le=1)
    weights: dict[str, Annotated[float, Field(ge=0)]] | None = None

    def for_cascade(self) -> JudgeOptions:
        names = {field.name for field in dataclasses.fields(JudgeOptions)}
        return JudgeOptions(**self.model_dump(include=names))


class TierOptions(ScoreOptions):
    """`raw` asks for the network's signals in place of a score."""

    raw: bool = False


class Context(_Cell):
    """What is known of an answer beside its text."""

    reference: str = ""
    peers: tuple[Peer, ...] = ()
    model_prior: _Prior | None = None
    cost_prior: _Prior | None = None

    @model_validator(mode="after")
    def _check_trust(self) -> Self:
        if not all(0 <= peer.trust <= 1 for peer in self.peers):
            raise ValueError("a peer's trust is from 0 to 1")
        return self


def column(cells: Sequence[bytes]) -> NDArray[np.object_]:
    """Of objects, since numpy's own string types drop a trailing NUL."""
    return np.array(cells, dtype=np.object_).reshape(-1, 1)


def text(row: Row, name: str) -> str:
    try:
        return row[name].decode()
    except UnicodeDecodeError as error:
        raise errors.InvalidInput(f"`{name}` is not UTF-8") from error


def query_row(query: RouteQuery, pool: tuple[Offer, ...] | None) -> Row:
    *earlier, prompt = query.turns or ("",)
    options = RouteOptions.model_construct(
        earlier_turns=tuple(earlier),
        quality="max" if query.quality == MAX_QUALITY else query.quality,
        needs=query.needs,
        probe=query.probe,
        pool=pool,
    )
    return {"prompt": prompt.encode(), "options": options.dump()}


def submission_row(submission: Submission) -> Row:
    known: dict[str, Any] = {name: getattr(submission, name) for name in Context.model_fields}
    return {
        "query": submission.query.encode(),
        "output": submission.output.encode(),
        "context": Context.model_construct(**known).dump(),
    }


def read_submission(row: Row) -> Submission:
    return Submission(text(row, "query"), text(row, "output"), **vars(Context.read(row, "context")))


def dump_decision(decision: Decision) -> bytes:
    candidates = [candidate._asdict() for candidate in decision.candidates]
    return orjson.dumps(decision._asdict() | {"candidates": candidates})


def read_decision(cell: bytes) -> Decision:
    fields = orjson.loads(cell)
    return Decision(
        fields["model"],
        tuple(fields["fallbacks"]),
        tuple(Candidate._make(map(one.get, Candidate._fields)) for one in fields["candidates"]),
        fields["baseline"],
        Reason(fields["reason"]),
        tuple(fields["mixture"]),
        fields["truncated"],
        fields["artifact_version"],
    )


def dump_verdict(verdict: Verdict) -> bytes:
    return _VERDICT.dump_json(verdict)


def read_verdict(cell: bytes) -> Verdict:
    return _VERDICT.validate_json(cell)


def error_code(error: errors.AssayError) -> str:
    return next(code for code, kind in _ERRORS.items() if isinstance(error, kind))


def dump_error(error: errors.AssayError) -> str:
    return f"{error_code(error)}: {error}"


def read_error(message: str) -> errors.AssayError:
    """A message with no code is Triton's own, and says that the model could not be run."""
    code, _, rest = message.partition(": ")
    return _ERRORS[code](rest) if code in _ERRORS else errors.Unavailable(message)


def raise_first_error(cells: NDArray[np.object_]) -> None:
    """For a caller who needs every row: `cells` is a response's `error` output."""
    if failure := next(filter(None, cells.ravel()), None):
        raise read_error(failure.decode())
