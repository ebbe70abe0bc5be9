"""The consensus rules of Proof of Quality (arXiv 2606.11196), and a repair of its trust update."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, median

from gateway_plugin.config.network import ConsensusRule

FIRST_TRUST = 0.3
_LEAST_TRUST = 0.01
_TRIMMED_SHARE = 0.2
_PAPER_RATE = 0.1
_RATE_PER_POINT = 0.1
_TOLERATED_RATIO = 1.5
_TOLERATED_POINTS = 0.1
_FARTHEST_PAID = 4.0


@dataclass(frozen=True, slots=True)
class Agreement:
    """A round's score, with each voter's new trust and its closeness to the score, in 0..1."""

    score: float
    trust: dict[str, float]
    closeness: dict[str, float]


def agree(rule: ConsensusRule, votes: Mapping[str, float], trust: Mapping[str, float]) -> Agreement:
    """Combine a round's votes. Trust is updated under every rule, in case the rule changes."""
    score = _combine(rule, votes, trust)
    factors = _paper_factors(votes, score) if rule is ConsensusRule.PAPER_TRUST else _factors(votes)
    return Agreement(
        score,
        {name: min(max(trust[name] * factors[name], _LEAST_TRUST), 1.0) for name in votes},
        {name: max(1 - abs(vote - score) / _FARTHEST_PAID, 0.0) for name, vote in votes.items()},
    )


def draw_panel(
    rule: ConsensusRule, trust: Mapping[str, float], size: int, rng: random.Random
) -> list[str]:
    """Draw a round's evaluators. Under `TRUST` the trusted are likelier, but anyone may sit."""

    def place(name: str) -> float:
        return rng.expovariate(trust[name] if rule is ConsensusRule.TRUST else 1.0)

    return sorted(trust, key=place)[:size]


def _combine(rule: ConsensusRule, votes: Mapping[str, float], trust: Mapping[str, float]) -> float:
    ranked = sorted(votes.values())
    match rule:
        case ConsensusRule.MEAN:
            return fmean(ranked)
        case ConsensusRule.MEDIAN:
            return median(ranked)
        case ConsensusRule.TRIMMED_MEAN:
            cut = min(math.ceil(len(ranked) * _TRIMMED_SHARE), (len(ranked) - 1) // 2)
            return fmean(ranked[cut : len(ranked) - cut])
        case ConsensusRule.PAPER_TRUST | ConsensusRule.TRUST:
            return fmean(votes.values(), [trust[name] for name in votes])


def _paper_factors(votes: Mapping[str, float], score: float) -> dict[str, float]:
    """The paper's trust update. Anyone within five points gains, so it decays into the mean."""
    return {name: 1 + _PAPER_RATE * (0.5 - abs(vote - score) / 10) for name, vote in votes.items()}


def _factors(votes: Mapping[str, float]) -> dict[str, float]:
    """The repaired trust update. Each vote is compared with the median of the others, and loses
    trust when it is further off than is typical of the round, in either direction."""
    if len(votes) < 3:
        return dict.fromkeys(votes, 1.0)
    misses = {
        name: abs(vote - median(other for voter, other in votes.items() if voter != name))
        for name, vote in votes.items()
    }
    tolerated = _TOLERATED_RATIO * median(misses.values()) + _TOLERATED_POINTS
    return {name: math.exp(_RATE_PER_POINT * (tolerated - miss)) for name, miss in misses.items()}
