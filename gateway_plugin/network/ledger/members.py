"""Registers, renews, drains and bans nodes. A name belongs to the key that first took it."""

import secrets
from dataclasses import dataclass

from gateway_plugin.config.models import NodeConfig
from gateway_plugin.errors import Conflict, NotFound, PermissionDenied
from gateway_plugin.network.ledger.documents import BANS, BOARDS, Codec
from gateway_plugin.storage.database import Transaction

_MOST_NAMES_FOR_A_KEY = 10_000


@dataclass(frozen=True, slots=True)
class Listing:
    """Where a node serves each of its models, and the key that it wants to be called with."""

    models: dict[str, NodeConfig]
    api_key: str = ""


@dataclass(frozen=True, slots=True)
class Member:
    """A registered node. `listing` is parsed on demand: all members are read when one changes."""

    name: str
    owner: str
    account: str
    listing: str

    def read_listing(self) -> Listing:
        return _LISTING.load(self.listing)


_LISTING = Codec(Listing)


def register(
    transaction: Transaction, name: str, owner: str, account: str, listing: Listing, expires: float
) -> None:
    """Add or update a node. An empty `account` keeps the one on file."""
    if name in BANS.get(transaction):
        raise PermissionDenied(f"the node {name} is banned")
    holder = owner_of(transaction, name)
    if holder is None:
        _check_name_is_free(transaction, name, owner)
    elif holder != owner:
        raise PermissionDenied(f"the name {name} belongs to another key")
    transaction.run(
        "INSERT INTO members VALUES (?, ?, ?, ?, ?, 0, ?) ON CONFLICT (name) DO UPDATE SET "
        "account = COALESCE(NULLIF(excluded.account, ''), members.account), "
        "listing = excluded.listing, expires = excluded.expires, drained = 0, "
        "stamp = excluded.stamp",
        name,
        owner,
        account,
        _LISTING.dump(listing),
        expires,
        secrets.randbits(40),
    )


def renew(transaction: Transaction, name: str, owner: str | None, expires: float) -> None:
    """Extend a node's lease, even one that has run out, unless the node was drained."""
    check_owner(transaction, name, owner)
    if not transaction.run("SELECT 1 FROM members WHERE name = ? AND drained = 0", name):
        raise Conflict(f"the node {name} was drained: register it again")
    transaction.run("UPDATE members SET expires = ? WHERE name = ?", expires, name)


def drain(transaction: Transaction, name: str, owner: str | None) -> None:
    check_owner(transaction, name, owner)
    transaction.run("UPDATE members SET drained = 1 WHERE name = ?", name)


def present(transaction: Transaction, now: float) -> list[Member]:
    found = transaction.run(
        "SELECT name, owner, account, listing FROM members "
        "WHERE expires > ? AND drained = 0 ORDER BY name",
        now,
    )
    return [Member(*row) for row in found]


def fingerprint(transaction: Transaction, now: float) -> int:
    """A number that changes whenever `present` would, and is far cheaper to read."""
    [(total,)] = transaction.run(
        "SELECT COALESCE(SUM(stamp), 0) FROM members WHERE expires > ? AND drained = 0", now
    )
    return int(total)


def ban(transaction: Transaction, name: str) -> None:
    _check_known(transaction, name)
    BANS.put(transaction, BANS.get(transaction) | {name})


def pardon(transaction: Transaction, name: str) -> None:
    """Lift a ban or a quarantine. The node starts again, on probation."""
    _check_known(transaction, name)
    BANS.put(transaction, BANS.get(transaction) - {name})
    for model, board in BOARDS.since(transaction).items():
        if name in board.histories:
            board.pardon(name)
            BOARDS.put(transaction, board, model)


def owner_of(transaction: Transaction, name: str) -> str | None:
    found = transaction.run("SELECT owner FROM members WHERE name = ?", name)
    return found[0][0] if found else None


def check_owner(transaction: Transaction, name: str, owner: str | None) -> None:
    """Raise unless the node is `owner`'s. None is the operator, who may act for any node."""
    holder = owner_of(transaction, name)
    if holder is None:
        raise NotFound(f"no node has registered as {name}")
    if owner not in (None, holder):
        raise PermissionDenied(f"the name {name} belongs to another key")


def _has_worked(transaction: Transaction, name: str) -> bool:
    return bool(transaction.run("SELECT 1 FROM work WHERE node = ? LIMIT 1", name))


def _check_known(transaction: Transaction, name: str) -> None:
    if owner_of(transaction, name) is None and not _has_worked(transaction, name):
        raise NotFound(f"the ledger knows no node named {name}")


def _check_name_is_free(transaction: Transaction, name: str, owner: str) -> None:
    if _has_worked(transaction, name):
        raise PermissionDenied(f"the name {name} belongs to one of the operator's nodes")
    [(taken,)] = transaction.run("SELECT COUNT(*) FROM members WHERE owner = ?", owner)
    if taken >= _MOST_NAMES_FOR_A_KEY:
        raise Conflict(f"a key holds at most {_MOST_NAMES_FOR_A_KEY} names: use an old one again")
