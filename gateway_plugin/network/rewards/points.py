"""What work is worth: R = alpha x quality - beta x cost for each job (arXiv 2606.11196).

A failed job costs `beta`, which is more than the worst answer can, so refusing never pays.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from gateway_plugin.config.network import RewardsConfig
from gateway_plugin.network.rewards.tallies import MILLI, EvaluatorWork, ScoreTotals, Tallies, Work

_TOP = 10 * MILLI
_PRIOR_SCORES = 1
_UNCERTAINTY_DISCOUNT = 0.2
_TOLERATED_CLAIM = 1.5
_TOLERATED_TOKENS = 16
_OVERCLAIM_FINE = 0.25


@dataclass(frozen=True, slots=True)
class Earning:
    """`quality` is in 0..1. `points` may be below zero."""

    name: str
    jobs: int
    failures: int
    quality: float
    points: float
    overclaimed: bool = False


def node_earnings(tallies: Tallies, policy: RewardsConfig) -> list[Earning]:
    """The points of each node and model. Unscored answers earn what the scored ones did."""
    answers = sum(work.answers for work in tallies.work)
    usual_cost = sum(work.cost_nano_usd for work in tallies.work) / max(answers, 1)
    qualities = _Qualities(tallies.scores)
    overclaimers = _overclaimers(tallies.work)
    earnings = []
    for work in tallies.work:
        own_cost = work.cost_nano_usd / max(work.answers, 1)
        cost = own_cost / (own_cost + usual_cost) if own_cost else 0.0
        quality = qualities.of(work)
        overclaimed = (work.model, work.node) in overclaimers
        credit = policy.alpha * quality * (1 - _OVERCLAIM_FINE * overclaimed)
        points = work.answers * (credit - policy.beta * cost) - work.failures * policy.beta
        points *= policy.rates.get(work.model, 1.0)
        earnings.append(
            Earning(work.node, work.answers, work.failures, quality, points, overclaimed)
        )
    return earnings


def evaluator_earning(work: EvaluatorWork, policy: RewardsConfig) -> Earning:
    """Quality is closeness to the consensus, and cost is the share of the deadline used."""
    points = (policy.alpha * work.closeness - policy.beta * work.delay) / MILLI
    quality = work.closeness / MILLI / max(work.votes, 1)
    points -= work.missed * policy.beta
    return Earning(work.evaluator, work.votes, work.missed, quality, points)


class _Qualities:
    """Each node's quality, from its lead over the mean under each judge, whose scales differ."""

    def __init__(self, scores: Sequence[ScoreTotals]) -> None:
        counts: Counter[str] = Counter()
        totals: Counter[str] = Counter()
        for one in scores:
            counts[one.judge] += one.scores
            totals[one.judge] += one.total
        self._level = totals.total() / counts.total() / _TOP if scores else 0.5
        self._scores: Counter[tuple[str, str]] = Counter()
        self._leads: dict[tuple[str, str], list[float]] = defaultdict(list)
        for one in scores:
            lead = one.total - one.scores * totals[one.judge] / counts[one.judge]
            self._scores[one.model, one.node] += one.scores
            self._leads[one.model, one.node].append(lead / _TOP)

    def of(self, work: Work) -> float:
        """In 0..1, discounted while scores are few, so one name earns more than several would."""
        key = (work.model, work.node)
        evidence = self._scores[key] + _PRIOR_SCORES
        quality = self._level + math.fsum(self._leads[key]) / evidence
        return min(max(quality * (1 - _UNCERTAINTY_DISCOUNT / math.sqrt(evidence)), 0.0), 1.0)


def _overclaimers(works: Sequence[Work]) -> set[tuple[str, str]]:
    """Nodes that claim far more tokens, for each one counted, than most nodes of their model.

    Tokenizers and hidden reasoning make the honest ratio differ by model. Of two nodes, neither
    is fined, since either could be the liar.
    """
    ratios = defaultdict(list)
    for work in works:
        if work.output_tokens:
            ratios[work.model].append(work.claimed_tokens / work.output_tokens)
    usual = {model: max(median_high(found), 1.0) for model, found in ratios.items()}
    return {
        (work.model, work.node)
        for work in works
        if work.output_tokens
        and work.claimed_tokens - _TOLERATED_TOKENS * work.answers
        > _TOLERATED_CLAIM * usual[work.model] * work.output_tokens
    }
