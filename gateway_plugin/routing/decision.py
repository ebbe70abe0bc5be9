"""The router's request and result types, and the models that it chooses among."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from gateway_plugin.errors import InvalidInput

MAX_QUALITY = math.inf
CHARS_PER_TOKEN = 4.0


def parse_quality(value: str | float) -> float:
    """The dial: a share of the best single model's quality in (0, 1], or `max`."""
    if isinstance(value, str) and value.strip().lower() == "max":
        return MAX_QUALITY
    try:
        if 0 < float(value) <= 1:
            return float(value)
    except ValueError:
        pass
    raise InvalidInput(f"quality is above 0 and at most 1, or 'max'; got {str(value)[:40]!r}")


class Feature(StrEnum):
    """A capability that a request may need and a model may lack."""

    TOOLS = "tools"
    IMAGES = "images"
    AUDIO = "audio"
    JSON_SCHEMA = "json_schema"


@dataclass(frozen=True, slots=True)
class Offer:
    """A model in the pool. Prices are for a million tokens; `like` borrows a known profile."""

    name: str
    input_price: float
    output_price: float
    like: str | None = None
    context_tokens: int | None = None
    features: frozenset[Feature] = frozenset(Feature)


@dataclass(frozen=True, slots=True)
class Needs:
    """What a model must offer to take a request.

    `input_tokens` covers the whole request, where that is more than the user turns.
    """

    input_tokens: int | None = None
    max_output_tokens: int | None = None
    features: frozenset[Feature] = frozenset()
    allowed: frozenset[str] | None = None
    max_cost: float | None = None


NO_NEEDS = Needs()


@dataclass(frozen=True, slots=True)
class Comparison:
    """A probe: on this very prompt, `winner` answered better than `loser`."""

    winner: str
    loser: str


class RouteQuery(NamedTuple):
    """A request to route. `turns` are the user's messages, oldest first."""

    turns: tuple[str, ...]
    quality: float = 1.0
    needs: Needs = NO_NEEDS
    probe: tuple[Comparison, ...] = ()


class Reason(StrEnum):
    """Why a decision chose its model."""

    ROUTED = "routed"
    UNFAMILIAR = "unfamiliar"  # far from all evidence, so the best overall model takes it
    NO_GAIN = "no_gain"  # on held-out evidence, routing does not beat one model at this dial
    KEPT = "kept"  # an earlier turn's model, since the last turn promises no clear gain


class Candidate(NamedTuple):
    """One model's predicted quality and cost on this prompt.

    `quality` is in 0..1, `cost` in the prices' unit, and `evidence` is the number of measured
    prompts behind the estimate. `excluded` names the filter that ruled it out, if one did.
    """

    model: str
    quality: float
    cost: float
    evidence: float
    output_tokens: float
    excluded: str = ""


class Decision(NamedTuple):
    """The chosen model, its fallbacks, and the predictions behind the choice.

    `baseline` is the best single model that could take the request; savings are against it.
    `mixture` has a weight for each cluster. `truncated` says that part of the prompt went unread.
    """

    model: str
    fallbacks: tuple[str, ...]
    candidates: tuple[Candidate, ...]
    baseline: str
    reason: Reason
    mixture: tuple[float, ...]
    truncated: bool
    artifact_version: str
