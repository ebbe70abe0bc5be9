"""Evaluators who lie: the four attacks of arXiv 2606.11196, at strengths of ours, and collusion."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from gateway_plugin.config.network import ConsensusRule, NetworkConfig
from gateway_plugin.network.consensus import FIRST_TRUST, agree, draw_panel
from gateway_plugin.network.rewards.payouts import pay
from gateway_plugin.network.rewards.tallies import MILLI, EvaluatorWork, Tallies

SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
_BUDGET = 10**9
_SHIFT = 3.0
_OUTLIER_CHANCE, _OUTLIER = 0.3, 5.0
_ALLIED_ANSWERS = 0.3

# An answer's true score, and each evaluator's vote on it.
_Round = tuple[float, dict[str, float]]


class Attack(StrEnum):
    """How malicious evaluators vote."""

    NOISE = "noise"
    BOOSTING = "boosting"
    SABOTAGE = "sabotage"
    INTERMITTENT = "intermittent"
    COLLUSION = "collusion"


@dataclass(frozen=True)
class Trial:
    """One rule's mean `error` under one attack, and an attacker's pay over an honest one's."""

    attack: Attack
    share: float
    rule: ConsensusRule
    error: float
    attacker_pay: float | None


def sweep(
    truths: Sequence[float], attack: Attack, honest_noise: float, config: NetworkConfig, seed: int
) -> list[Trial]:
    """Simulate every rule at every share of attackers. The rules see the same votes."""
    evaluators = [str(number) for number in range(10 * math.ceil(config.consensus.panel / 5))]
    trials = []
    for share in SHARES:
        attackers = set(evaluators[: round(share * len(evaluators))])
        rounds = _rounds(truths, evaluators, attackers, attack, honest_noise, random.Random(seed))
        for rule in ConsensusRule:
            error, paid = _replay(rounds, rule, config, random.Random(seed))
            ratio = None
            if attackers:
                honest = fmean(paid[name] for name in evaluators if name not in attackers)
                ratio = fmean(paid[name] for name in attackers) / max(honest, 1)
            trials.append(Trial(attack, share, rule, error, ratio))
    return trials


def _rounds(
    truths: Sequence[float],
    evaluators: Sequence[str],
    attackers: set[str],
    attack: Attack,
    honest_noise: float,
    rng: random.Random,
) -> list[_Round]:
    biases = {name: rng.gauss(0, honest_noise / 2) for name in evaluators}
    rounds = []
    for truth in truths:
        agreed = truth + (_SHIFT if rng.random() < _ALLIED_ANSWERS else -_SHIFT)
        votes = {name: rng.gauss(truth + bias, honest_noise) for name, bias in biases.items()}
        for name in sorted(attackers):
            votes[name] = _lie(attack, votes[name], agreed, rng)
        rounds.append((truth, {name: min(max(one, 0.0), 10.0) for name, one in votes.items()}))
    return rounds


def _lie(attack: Attack, belief: float, agreed: float, rng: random.Random) -> float:
    """An attacker's vote. Colluders all cast `agreed`, which lifts allies and sinks the rest."""
    match attack:
        case Attack.NOISE:
            return rng.gauss(belief, _SHIFT)
        case Attack.BOOSTING:
            return belief + _SHIFT
        case Attack.SABOTAGE:
            return belief - _SHIFT
        case Attack.INTERMITTENT:
            outlier = _OUTLIER if belief < 5 else -_OUTLIER
            return belief + outlier * (rng.random() < _OUTLIER_CHANCE)
        case Attack.COLLUSION:
            return agreed


def _replay(
    rounds: Sequence[_Round], rule: ConsensusRule, config: NetworkConfig, rng: random.Random
) -> tuple[float, Counter[str]]:
    """A rule's mean error and each evaluator's pay, from a start at which all have equal trust."""
    trust = dict.fromkeys(rounds[0][1], FIRST_TRUST)
    votes: Counter[str] = Counter()
    closeness: Counter[str] = Counter()
    errors = []
    for truth, cast in rounds:
        panel = draw_panel(rule, trust, config.consensus.panel, rng)
        agreement = agree(rule, {name: cast[name] for name in panel}, trust)
        trust |= agreement.trust
        errors.append(abs(agreement.score - truth))
        votes.update(panel)
        closeness.update({name: round(MILLI * near) for name, near in agreement.closeness.items()})
    work = [EvaluatorWork(name, count, 0, closeness[name], 0) for name, count in votes.items()]
    payouts = pay(Tallies([], [], work), _BUDGET, config.rewards, {})
    return fmean(errors), Counter({payout.node: payout.amount for payout in payouts})
