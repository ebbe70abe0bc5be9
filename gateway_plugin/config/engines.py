"""Where the models run."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gateway_plugin.config.traffic import Seconds
from gateway_plugin.fileio.schema import Section

Engine = Literal["embedded", "triton"]


def check_endpoint(endpoint: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", endpoint)
    if not (found and 0 < int(found[1]) < 2**16):
        raise ValueError("expected the HOST:PORT of Triton's gRPC service, like 127.0.0.1:8001")
    return endpoint


class TritonTlsConfig(Section):
    """PEM files. With no `ca`, the public roots are trusted. The other two are for mutual TLS."""

    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both certificate and key, or neither")
        return self


class TritonConfig(Section):
    """The timeouts bound one try at one endpoint."""

    endpoints: tuple[Annotated[str, AfterValidator(check_endpoint)], ...] = Field(
        default=("127.0.0.1:8001",), min_length=1
    )
    tls: TritonTlsConfig | None = None
    routing_timeout_seconds: Seconds = 0.5
    judging_timeout_seconds: Seconds = 120.0
    judging_fallback: bool = False


class EnginesConfig(Section):
    routing: Engine = "embedded"
    judging: Engine | Literal["none"] = "embedded"
    triton: TritonConfig = TritonConfig()
