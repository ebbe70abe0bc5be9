"""Where the gateway listens, and who may call it."""

import ipaddress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gateway_plugin.config.models import Name, Variable
from gateway_plugin.fileio.schema import Section

Port = Annotated[int, Field(ge=0, le=65535)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class TlsConfig(Section):
    """PEM files. With `client_ca`, every caller must show a certificate that it signed."""

    certificate: Path
    key: Path
    client_ca: Path | None = None


class ServerConfig(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    http_port: Port = 8080
    grpc_port: Port = 50051
    workers: int = Field(default=1, ge=1, le=64)
    tls: TlsConfig | None = None
    allow_unauthenticated: bool = False
    drain_seconds: float = Field(default=30.0, ge=0)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"


class Role(StrEnum):
    CLIENT = "client"
    NODE = "node"
    EVALUATOR = "evaluator"
    RELAY = "relay"
    ADMIN = "admin"


class KeyConfig(Section):
    """An API key, read from the variable `key_env` or known by its digest."""

    name: Name
    key_env: Variable | None = None
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    roles: frozenset[Role] = frozenset({Role.CLIENT})
    requests_per_minute: float | None = Field(default=None, gt=0)
    models: frozenset[str] | None = None
    fan_out: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.key_env is None) == (self.sha256 is None):
            raise ValueError("give key_env or sha256")
        return self
