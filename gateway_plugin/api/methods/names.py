"""Names and ids in requests, checked before they reach the ledger."""

import re

from gateway_plugin.config.models import check_name
from gateway_plugin.config.server import Role
from gateway_plugin.errors import InvalidInput
from gateway_plugin.runtime.access import ANONYMOUS, Caller


def valid_name(name: str, field: str) -> str:
    try:
        return check_name(name)
    except ValueError as error:
        raise InvalidInput(f"`{field}`: {error}") from error


def valid_id(given: str, field: str) -> str:
    if not re.fullmatch(r"[\w.:-]{1,128}", given, re.ASCII):
        raise InvalidInput(f"`{field}` is 1 to 128 letters, digits and characters of `_.:-`")
    return given


def owner_name(caller: Caller, node: str) -> str:
    """The owner of a node that the caller registers. With no keys, each node is its own."""
    return f"{ANONYMOUS}:{node}" if caller.name == ANONYMOUS else caller.name


def acting_for(caller: Caller) -> str | None:
    """The owner whose nodes the caller may act on, or None for every node."""
    return None if Role.ADMIN in caller.roles else caller.name
