"""API keys: who is calling, in what role, and how often."""

import hashlib
import time
from collections.abc import Sequence
from typing import NamedTuple

from gateway_plugin.config.models import read_secret
from gateway_plugin.config.server import KeyConfig, Role
from gateway_plugin.errors import InvalidInput, Overloaded, PermissionDenied, Unauthenticated
from gateway_plugin.processes.worker import Worker

ANONYMOUS = "anonymous"
_BURST_SECONDS = 60.0


class Caller(NamedTuple):
    """Who is calling. `digest` tells apart callers that share a name, as anonymous ones do."""

    name: str
    digest: bytes
    roles: frozenset[Role] = frozenset(Role)
    models: frozenset[str] | None = None
    fan_out: bool = True


# The caller of the requests that the gateway itself sends, to audit nodes.
AUDITOR = Caller("audit", b"")


def bearer_token(authorization: str | None, api_key: str | None = None) -> str:
    """The key from an `Authorization` header, or else from `x-api-key`."""
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else (api_key or "").strip()


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


class _RateLimiter:
    """The generic cell rate algorithm: its whole state is the time when the bucket is empty."""

    def __init__(self, key: str, per_minute: float, worker: Worker) -> None:
        self._key = key
        self._interval = 60.0 / per_minute
        self._empty_at = worker.shared_floats(f"key {key}", 1)

    def take(self) -> None:
        now = time.monotonic()
        backlog = max(self._empty_at[0] - now, 0.0)
        wait = backlog - max(_BURST_SECONDS - self._interval, 0.0)
        if wait > 1e-6:
            raise Overloaded(f"the key {self._key} is over its rate limit", retry_after=wait)
        self._empty_at[0] = now + backlog + self._interval


class Keyring:
    """Checks a key, its role and its rate limit. With no keys, anyone may do anything."""

    def __init__(self, keys: Sequence[KeyConfig], worker: Worker) -> None:
        self._callers: dict[bytes, Caller] = {}
        self._limiters: dict[str, _RateLimiter] = {}
        for key in keys:
            if key.key_env:
                digest = _digest(read_secret(key.key_env, f"the key {key.name}"))
            else:
                digest = bytes.fromhex(key.sha256 or "")
            if twin := self._callers.get(digest):
                raise InvalidInput(f"the keys {twin.name} and {key.name} are the same secret")
            roles = frozenset(Role) if Role.ADMIN in key.roles else key.roles
            self._callers[digest] = Caller(key.name, digest, roles, key.models, key.fan_out)
            if key.requests_per_minute:
                self._limiters[key.name] = _RateLimiter(key.name, key.requests_per_minute, worker)

    @property
    def open(self) -> bool:
        return not self._callers

    def admit(self, token: str, role: Role) -> Caller:
        if self.open:
            return Caller(ANONYMOUS, _digest(token))
        caller = self._callers.get(_digest(token)) if token else None
        if caller is None:
            raise Unauthenticated("send a valid API key, as `Authorization: Bearer KEY`")
        if role not in caller.roles:
            raise PermissionDenied(f"the key {caller.name} lacks the {role} role")
        if limiter := self._limiters.get(caller.name):
            limiter.take()
        return caller
