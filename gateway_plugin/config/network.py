"""Untrusted nodes: who may join, how they are checked, and what they are paid."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from gateway_plugin.config.allow_list import check_pattern
from gateway_plugin.config.models import Name, Variable
from gateway_plugin.config.traffic import Count, Seconds, Share
from gateway_plugin.fileio.schema import Section

Factor = Annotated[float, Field(ge=0, le=1e6)]


class LedgerConfig(Section):
    """SQLite under $ASSAY_HOME, unless the variable `url_env` holds a PostgreSQL URL."""

    url_env: Variable | None = None
    retention_days: float = Field(default=30.0, gt=0)
    max_records: Count = 200_000
    store_text: bool = False


class ReputationConfig(Section):
    """`half_life` and `probation` count a node's scores, and `margin` is in points out of 10."""

    steer: bool = True
    half_life: float = Field(default=50.0, ge=20)
    margin: float = Field(default=1.0, gt=0, le=10)
    exploration: float = Field(default=0.01, gt=0, le=1)
    probation: Count = 10


class AuditsConfig(Section):
    """Requests of the gateway's own. Each share is of the answers that it proxies."""

    fan_out_share: Share = 0.0
    peers: int = Field(default=2, ge=1, le=16)
    known_share: Share = 0.0
    known_answers: Path | None = None
    usd_per_hour: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.known_share) != bool(self.known_answers):
            raise ValueError("give known_share and known_answers together")
        return self


class ConsensusRule(StrEnum):
    MEAN = "mean"
    MEDIAN = "median"
    TRIMMED_MEAN = "trimmed_mean"
    PAPER_TRUST = "paper_trust"
    TRUST = "trust"


class ConsensusConfig(Section):
    """`share` of the scored answers go before a `panel` of evaluators."""

    share: Share = 0.0
    rule: ConsensusRule = ConsensusRule.TRUST
    panel: int = Field(default=5, ge=1, le=100)
    quorum: Count = 3
    deadline_seconds: Seconds = 60.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.quorum > self.panel:
            raise ValueError("the quorum is larger than the panel")
        return self


class RewardsConfig(Section):
    """A job earns `alpha` x quality - `beta` x cost, times its model's entry in `rates`."""

    alpha: float = Field(default=1.0, gt=0, le=1e6)
    beta: Factor = 0.2
    evaluator_share: Share = 0.2
    rates: dict[Name, Factor] = Field(default_factory=dict)


class NetworkConfig(Section):
    """No node can register while `allowed_urls` is empty."""

    allowed_urls: tuple[Annotated[str, AfterValidator(check_pattern)], ...] = ()
    lease_seconds: Seconds = 30.0
    reputation: ReputationConfig = ReputationConfig()
    audits: AuditsConfig = AuditsConfig()
    consensus: ConsensusConfig = ConsensusConfig()
    rewards: RewardsConfig = RewardsConfig()
