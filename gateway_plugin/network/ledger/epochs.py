"""Previews, settles and verifies epochs. Settling the open epoch opens the next."""

from dataclasses import astuple, dataclass

from gateway_plugin.config.network import RewardsConfig
from gateway_plugin.errors import Conflict, InvalidInput, NotFound
from gateway_plugin.network.rewards.payouts import FORMULA, Payout, pay
from gateway_plugin.network.rewards.tallies import EvaluatorWork, ScoreTotals, Tallies, Work
from gateway_plugin.storage.database import Transaction

LARGEST_AMOUNT = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Settlement:
    epoch: int
    budget: int
    settled: bool
    payouts: list[Payout]


def open_epoch(transaction: Transaction) -> int:
    return int(transaction.run("SELECT COALESCE(MAX(epoch), 0) + 1 FROM settlements")[0][0])


def preview(transaction: Transaction, budget: int, policy: RewardsConfig) -> Settlement:
    if not 0 < budget <= LARGEST_AMOUNT:
        raise InvalidInput(f"a budget is a whole number from 1 to {LARGEST_AMOUNT}")
    epoch = open_epoch(transaction)
    accounts: dict[str, str] = dict(transaction.run("SELECT name, account FROM members"))
    return Settlement(
        epoch, budget, False, pay(_tallies(transaction, epoch), budget, policy, accounts)
    )


def settle(
    transaction: Transaction, budget: int, policy: RewardsConfig, epoch: int | None, now: float
) -> Settlement:
    """Record the open epoch's payouts. If `epoch` is already settled, return those instead."""
    current = open_epoch(transaction)
    if epoch is not None and epoch != current:
        earlier = settlement(transaction, epoch)
        if earlier.budget != budget:
            raise Conflict(f"epoch {epoch} was settled with a budget of {earlier.budget}")
        return earlier
    payouts = preview(transaction, budget, policy).payouts
    if not payouts:
        raise Conflict(f"nothing to settle: no work has been done in epoch {current}")
    transaction.run(
        "INSERT INTO settlements VALUES (?, ?, ?, ?, ?)",
        current,
        now,
        budget,
        FORMULA,
        policy.model_dump_json(),
    )
    transaction.run_many(
        "INSERT INTO payouts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(current, *astuple(one)[:-1], int(one.overclaimed)) for one in payouts],
    )
    return Settlement(current, budget, True, payouts)


def settlement(transaction: Transaction, epoch: int) -> Settlement:
    found = transaction.run("SELECT budget FROM settlements WHERE epoch = ?", epoch)
    if not found:
        raise NotFound(f"epoch {epoch} is not settled; the open one is {open_epoch(transaction)}")
    rows = transaction.run(
        "SELECT node, amount, role, account, jobs, failures, quality, overclaimed "
        "FROM payouts WHERE epoch = ?",
        epoch,
    )
    payouts = [
        Payout(node, amount, role, account, jobs, failures, quality, bool(overclaimed))
        for node, amount, role, account, jobs, failures, quality, overclaimed in rows
    ]
    payouts.sort(key=Payout.rank)
    return Settlement(epoch, found[0][0], True, payouts)


def discrepancies(transaction: Transaction, epoch: int) -> list[str]:
    """Recompute a settled epoch from its tallies, and those from the scores that are retained."""
    stored = settlement(transaction, epoch)
    [(policy,)] = transaction.run("SELECT policy FROM settlements WHERE epoch = ?", epoch)
    tallies = _tallies(transaction, epoch)
    again = pay(tallies, stored.budget, RewardsConfig.model_validate_json(policy), {})
    paid = {(one.role, one.node): one.amount for one in stored.payouts}
    due = {(one.role, one.node): one.amount for one in again}
    faults = [
        f"{' '.join(key)} was paid {paid.get(key, 0)}, and is due {due.get(key, 0)}"
        for key in sorted(paid.keys() | due.keys())
        if paid.get(key) != due.get(key)
    ]
    totals = {(one.model, one.node, one.judge): one for one in tallies.scores}
    for model, node, judge, count, total in transaction.run(
        "SELECT model, node, judge, COUNT(*), SUM(adjusted) FROM scores WHERE epoch = ? "
        "GROUP BY model, node, judge",
        epoch,
    ):
        one = totals.get((model, node, judge))
        if one is None or count > one.scores or (count == one.scores and total != one.total):
            faults.append(f"the scores of {node} on {model} do not add up to its tally")
    return faults


def _tallies(transaction: Transaction, epoch: int) -> Tallies:
    work = transaction.run(
        "SELECT model, node, answers, failures, output_tokens, claimed_tokens, cost_nano_usd "
        "FROM work WHERE epoch = ?",
        epoch,
    )
    scores = transaction.run(
        "SELECT model, node, judge, scores, total FROM marks WHERE epoch = ?", epoch
    )
    evaluators = transaction.run(
        "SELECT evaluator, votes, missed, closeness, delay FROM services WHERE epoch = ?", epoch
    )
    return Tallies(
        [Work(*row) for row in work],
        [ScoreTotals(*row) for row in scores],
        [EvaluatorWork(*row) for row in evaluators],
    )
