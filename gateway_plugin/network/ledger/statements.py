"""What each node has been paid. No entry is ever changed: a mistake gets a correction."""

from dataclasses import dataclass

from gateway_plugin.errors import Conflict, InvalidInput, NotFound
from gateway_plugin.network.ledger.epochs import LARGEST_AMOUNT, settlement
from gateway_plugin.storage.database import Transaction


@dataclass(frozen=True, slots=True)
class Entry:
    """A payout, or with a `reason` a correction of one."""

    epoch: int
    at: float
    role: str
    account: str
    amount: int
    reason: str


def statement(transaction: Transaction, node: str) -> list[Entry]:
    found = transaction.run(
        "SELECT epoch, at, role, account, amount, '' AS reason "
        "FROM payouts JOIN settlements USING (epoch) WHERE node = ? UNION ALL "
        "SELECT epoch, at, role, account, corrections.amount, reason "
        "FROM corrections JOIN payouts USING (epoch, role, node) WHERE node = ? "
        "ORDER BY epoch, at, reason",
        node,
        node,
    )
    return [Entry(*row) for row in found]


def correct(
    transaction: Transaction, epoch: int, node: str, amount: int, reason: str, now: float
) -> None:
    """Add a correction to a payout. Its reason identifies it, so a retry is entered once."""
    if not (reason.strip() and reason.isprintable() and len(reason) <= 500):
        raise InvalidInput("a correction needs a reason: one line of up to 500 characters")
    if not 0 < abs(amount) <= LARGEST_AMOUNT:
        raise InvalidInput(f"a correction adds or takes away from 1 to {LARGEST_AMOUNT}")
    roles = [one.role for one in settlement(transaction, epoch).payouts if one.node == node]
    if not roles:
        raise NotFound(f"{node} has no payout in epoch {epoch}")
    key = (epoch, node, roles[0], reason)
    earlier = transaction.run(
        "SELECT amount FROM corrections WHERE epoch = ? AND node = ? AND role = ? AND reason = ?",
        *key,
    )
    if not earlier:
        transaction.run("INSERT INTO corrections VALUES (?, ?, ?, ?, ?, ?)", *key, amount, now)
    elif earlier[0][0] != amount:
        raise Conflict(f"a correction of {earlier[0][0]} already has that reason: give another")
