"""Divides a budget by points, into whole amounts that add up to it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from gateway_plugin.config.network import RewardsConfig
from gateway_plugin.network.rewards.points import Earning, evaluator_earning, node_earnings
from gateway_plugin.network.rewards.tallies import Tallies

# Stored with each settlement. A change to any amount needs a new number, and the old code kept.
FORMULA = 1
NODE, EVALUATOR = "node", "evaluator"


@dataclass(frozen=True, slots=True)
class Payout:
    """`node` names a node or an evaluator, as `role` says. `quality` is in 0..10."""

    node: str
    amount: int
    role: str
    account: str
    jobs: int
    failures: int
    quality: float
    overclaimed: bool

    def rank(self) -> tuple[int, str, str]:
        return -self.amount, self.role, self.node


def pay(
    tallies: Tallies, budget: int, policy: RewardsConfig, accounts: Mapping[str, str]
) -> list[Payout]:
    """Share out the whole budget, largest payout first. Empty only if nobody did a job."""
    nodes = _merged(node_earnings(tallies, policy))
    evaluators = [evaluator_earning(work, policy) for work in tallies.evaluators]
    worked = [any(one.jobs for one in group) for group in (nodes, evaluators)]
    if not any(worked):
        return []
    share = policy.evaluator_share if all(worked) else float(worked[1])
    shares_by_role = apportion(budget, {NODE: 1 - share, EVALUATOR: share})
    payouts = []
    for role, earnings in ((NODE, nodes), (EVALUATOR, evaluators)):
        amounts = apportion(shares_by_role[role], _claims(earnings))
        payouts += [
            Payout(
                one.name,
                amounts[one.name],
                role,
                accounts.get(one.name, "") if role == NODE else "",
                one.jobs,
                one.failures,
                round(10 * one.quality, 3),
                one.overclaimed,
            )
            for one in earnings
        ]
    return sorted(payouts, key=Payout.rank)


def apportion(budget: int, claims: Mapping[str, float]) -> dict[str, int]:
    """The largest remainder method, in exact arithmetic, with ties going by name."""
    total = sum(map(Fraction, claims.values()))
    if not total:
        return dict.fromkeys(claims, 0)
    quotas = {name: budget * Fraction(claim) / total for name, claim in claims.items()}
    amounts = {name: math.floor(quota) for name, quota in quotas.items()}
    shortest = sorted(claims, key=lambda name: (amounts[name] - quotas[name], name))
    for name in shortest[: budget - sum(amounts.values())]:
        amounts[name] += 1
    return amounts


def _claims(earnings: Sequence[Earning]) -> dict[str, float]:
    """Each name's weight. If no job was worth its cost, cost is ignored, to spend the budget."""
    if any(one.points > 0 for one in earnings):
        return {one.name: max(one.points, 0.0) for one in earnings}
    return {one.name: one.jobs * (one.quality + 0.001) for one in earnings}


def _merged(earnings: Sequence[Earning]) -> list[Earning]:
    """Add up each node's earnings over all of its models."""
    by_name = defaultdict(list)
    for earning in earnings:
        by_name[earning.name].append(earning)
    merged = []
    for name, parts in by_name.items():
        jobs = sum(part.jobs for part in parts)
        merged.append(
            Earning(
                name,
                jobs,
                sum(part.failures for part in parts),
                math.fsum(part.jobs * part.quality for part in parts) / max(jobs, 1),
                math.fsum(part.points for part in parts),
                any(part.overclaimed for part in parts),
            )
        )
    return merged
