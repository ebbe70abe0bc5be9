"""One unary method of the API. It is defined once, and served over gRPC and as JSON over HTTP."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from gateway_plugin.access import Caller
from gateway_plugin.config.server import Role


@dataclass(frozen=True, slots=True)
class Context:
    """`deadline` is on the monotonic clock."""

    caller: Caller
    deadline: float | None = None


@dataclass(frozen=True)
class Method:
    descriptor: MethodDescriptor
    handle: Callable[[Any, Context], Awaitable[Message]]
    role: Role
    http_path: str | None = None
