"""Drops old detail. Tallies, payouts and corrections stay, and so every statement does."""

from gateway_plugin.config.network import LedgerConfig
from gateway_plugin.storage.database import Transaction


def prune(transaction: Transaction, config: LedgerConfig, now: float) -> None:
    oldest = now - config.retention_days * 86400
    for table, time, condition in (
        ("scores", "at", ""),
        ("receipts", "at", ""),
        ("rounds", "opened", "AND due IS NULL"),
    ):
        surplus = transaction.run(
            f"SELECT {time} FROM {table} ORDER BY {time} DESC LIMIT 1 OFFSET ?", config.max_records
        )
        cut = max(oldest, surplus[0][0]) if surplus else oldest
        transaction.run(f"DELETE FROM {table} WHERE {time} <= ? {condition}", cut)
    # A name that has worked stays its owner's, so that nobody else can collect under it.
    transaction.run(
        "DELETE FROM members WHERE expires < ? "
        "AND NOT EXISTS (SELECT 1 FROM work WHERE work.node = members.name)",
        oldest,
    )
