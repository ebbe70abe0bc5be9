"""One unary method of the API. It is defined once, and served over gRPC and as JSON over HTTP."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from gateway_plugin.config.server import Role
from gateway_plugin.runtime.access import Caller

# A dict has every field of the reply's message, as JSON shows it. Over HTTP no message is built.
Reply = Message | dict[str, Any]


class Context(NamedTuple):
    """`deadline` is on the monotonic clock."""

    caller: Caller
    deadline: float | None = None


@dataclass(frozen=True)
class Method:
    descriptor: MethodDescriptor
    handle: Callable[[Any, Context], Awaitable[Reply]]
    role: Role
    http_path: str | None = None
