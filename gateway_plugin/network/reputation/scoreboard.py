"""The reputations of one model's nodes.

A score is taken to be the node's quality plus the prompt's ease. Both are learnt as scores come.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from gateway_plugin.config.network import ReputationConfig
from gateway_plugin.network.reputation.comparison import LEAST_EVIDENCE, compare, pool
from gateway_plugin.network.reputation.history import History, Moments
from gateway_plugin.network.reputation.standing import Interval, Score, Standing, State

_IDLE_HALF_LIFE_SECONDS = 7 * 86400.0
_ATTEMPTS_HALF_LIFE = 500.0
_EASE_HALF_LIFE = 2000.0
_EASE_PRIOR_WEIGHT = 10.0
_QUARANTINE_SPEEDUP = 4.0
_NEGLIGIBLE_WEIGHT = 0.01
_MOST_HISTORIES = 2000

# In standard errors. Nodes are looked at after every few scores, so chance gets many tries.
_SURE = 3.0
_LIKELY = 2.0
_MERIT_DECAY_PER_POINT = 2.0
_LEAST_MERIT = 0.05


@dataclass(slots=True)
class Scoreboard:
    """Each node's history and standing, and the `ease` of prompts by judge and stratum.

    `standings`, and the `suspects` who own a quarantined node, are as of the last `review`.
    """

    histories: dict[str, History] = field(default_factory=dict)
    ease: dict[str, dict[str, Moments]] = field(default_factory=dict)
    standings: dict[str, Standing] = field(default_factory=dict)
    suspects: set[str] = field(default_factory=set)
    reviewed: float = 0.0

    def standing(self, node: str, owner: str) -> Standing:
        """A new node is active if it is the operator's own, which has no owner, and otherwise on
        probation. It starts in quarantine if another node of its owner is there."""
        if known := self.standings.get(node):
            return known
        if not owner:
            return Standing(State.ACTIVE)
        return Standing(State.QUARANTINED if owner in self.suspects else State.PROBATION)

    def note_attempts(self, node: str, owner: str, answers: int, failures: int, now: float) -> None:
        if node not in self.histories:
            self.histories[node] = History(owner, self.standing(node, owner).state)
        history = self.histories[node]
        history.seen = now
        history.answered.fade((answers + failures) / _ATTEMPTS_HALF_LIFE)
        history.answered.add(1.0, answers)
        history.answered.add(0.0, failures)

    def observe(self, score: Score, policy: ReputationConfig) -> float:
        """Learn from a score, and return what it would have been on a prompt of usual ease."""
        history = self.histories.setdefault(score.node, History("", State.ACTIVE, self.reviewed))
        strata = self.ease.setdefault(score.judge, {})
        ease = strata.setdefault(score.stratum, Moments())
        expected_ease = _relative_ease(ease, strata.values())
        adjusted = score.value - expected_ease - self._peer_residual(score, expected_ease)

        own = history.quality.pop(score.judge, Moments())
        history.quality[score.judge] = own
        if own.weight >= LEAST_EVIDENCE:
            for stratum in strata.values():
                stratum.fade(score.weight / _EASE_HALF_LIFE)
            ease.add(score.value - own.mean, score.weight)
        # A quarantined node gets few prompts, and would otherwise take too long to live it down.
        speedup = _QUARANTINE_SPEEDUP if history.state is State.QUARANTINED else 1.0
        for moments in history.quality.values():
            moments.fade(score.weight * speedup / policy.half_life)
        own.add(adjusted, score.weight)
        history.scores += 1
        history.trial += 1
        return adjusted

    def review(self, policy: ReputationConfig, now: float) -> None:
        """Move nodes into and out of probation and quarantine, and bring `standings` up to date."""
        self._age(now)
        comparisons = {judge: compare(self.histories, judge) for judge in self.ease}
        self.standings = {}
        for node, history in self.histories.items():
            gap = pool([one.gaps[node] for one in comparisons.values() if node in one.gaps])
            _update_state(history, gap, policy)
            judge = next(reversed(history.quality), "")
            self.standings[node] = Standing(
                history.state,
                history.scores,
                judge,
                comparisons[judge].quality[node] if judge else None,
                gap,
                _merit(gap, policy),
                _is_weaker(history, gap, policy),
            )
        self._list_suspects()

    def pardon(self, node: str) -> None:
        """Forget a node's scores, and put it on probation."""
        if history := self.histories.get(node):
            self.histories[node] = History(history.owner, State.PROBATION, history.seen)
            self.standings[node] = Standing(State.PROBATION)
            self._list_suspects()

    def _list_suspects(self) -> None:
        histories = self.histories.values()
        self.suspects = {one.owner for one in histories if one.state is State.QUARANTINED}

    def _peer_residual(self, score: Score, expected_ease: float) -> float:
        """How far the peers did above their usual on this prompt, shrunk since they are few."""
        residuals = [
            value - expected_ease - usual.mean
            for node, value in score.peers
            if (history := self.histories.get(node))
            and history.state is State.ACTIVE
            and (usual := history.quality.get(score.judge))
            and usual.weight >= LEAST_EVIDENCE
        ]
        return sum(residuals) / (len(residuals) + 1)

    def _age(self, now: float) -> None:
        half_lives = max(now - self.reviewed, 0.0) / _IDLE_HALF_LIFE_SECONDS if self.reviewed else 0
        self.reviewed = now
        for history in self.histories.values():
            for judge, moments in list(history.quality.items()):
                moments.fade(half_lives)
                if moments.weight < _NEGLIGIBLE_WEIGHT:
                    del history.quality[judge]
        if len(self.histories) > _MOST_HISTORIES:
            latest = sorted(self.histories.items(), key=lambda entry: -entry[1].seen)
            self.histories = dict(latest[:_MOST_HISTORIES])
        in_use = {judge for history in self.histories.values() for judge in history.quality}
        self.ease = {judge: ease for judge, ease in self.ease.items() if judge in in_use}


def _relative_ease(ease: Moments, strata: Collection[Moments]) -> float:
    """Zero on average over the traffic, which keeps qualities on the judge's own scale."""
    usual = sum(one.total for one in strata) / (sum(one.weight for one in strata) or 1.0)
    return (ease.total - usual * ease.weight) / (ease.weight + _EASE_PRIOR_WEIGHT)


def _update_state(history: History, gap: Interval | None, policy: ReputationConfig) -> None:
    served = history.trial >= policy.probation
    if history.state is State.QUARANTINED:
        if served and gap and gap.mean < policy.margin / 2:
            history.enter(State.PROBATION)
    elif gap and gap.low(_SURE) > policy.margin:
        history.enter(State.QUARANTINED)
    elif history.state is State.PROBATION and served:
        history.enter(State.ACTIVE)


def _merit(gap: Interval | None, policy: ReputationConfig) -> float:
    """The share of traffic that a gap leaves: exactly 1 while the gap could be chance."""
    shortfall = max(gap.low(_LIKELY) - policy.margin / 4, 0.0) if gap else 0.0
    return max(math.exp(-_MERIT_DECAY_PER_POINT * shortfall / policy.margin), _LEAST_MERIT)


def _is_weaker(history: History, gap: Interval | None, policy: ReputationConfig) -> bool:
    if gap is None:
        return False
    return gap.low(0 if history.state is State.QUARANTINED else _SURE) > policy.margin / 4
