"""The cascade's inputs and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Peer:
    """Another node's output for the same query, and the trust in that node, in 0..1."""

    output: str
    trust: float = 1.0


@dataclass(frozen=True, slots=True)
class Submission:
    """An answer to score. The priors are in 0..10, where the caller has them."""

    query: str
    output: str
    reference: str = ""
    peers: tuple[Peer, ...] = ()
    model_prior: float | None = None
    cost_prior: float | None = None


@dataclass(frozen=True, slots=True)
class JudgeOptions:
    """How to score.

    `tier` runs that one judge in place of the cascade. `budget_ms` caps the compute for each row.
    With an `audit_secret`, `audit_share` of early exits go on to the top tier. `weights` replaces
    the artifact's weights of the composite's dimensions.
    """

    tier: str | None = None
    budget_ms: float | None = None
    audit_secret: str = ""
    audit_share: float = 0.0
    weights: Mapping[str, float] | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` and its 90% interval are in 0..10. `cuts` says what input was truncated."""

    score: float
    low: float
    high: float
    tier: str
    artifact_version: str
    dimensions: Mapping[str, float] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    cuts: tuple[str, ...] = ()
