"""The gateway's configuration file."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, ValidationError, model_validator

from gateway_plugin.config.engines import EnginesConfig
from gateway_plugin.config.learning import LearningConfig
from gateway_plugin.config.models import ModelConfig, Name, offers_of
from gateway_plugin.config.network import LedgerConfig, NetworkConfig
from gateway_plugin.config.server import KeyConfig, ServerConfig
from gateway_plugin.config.traffic import (
    JudgingConfig,
    LimitsConfig,
    RoutingConfig,
    UpstreamConfig,
    is_auto,
)
from gateway_plugin.errors import InvalidInput
from gateway_plugin.fileio.schema import Section, describe, read_yaml
from gateway_plugin.routing.decision import Offer


class Config(Section):
    NEEDS_RESTART: ClassVar[tuple[str, ...]] = ("server", "engines", "ledger")

    format_version: Literal[1] = 1
    models: dict[Name, ModelConfig] = Field(default_factory=dict)
    routing: RoutingConfig = RoutingConfig()
    judging: JudgingConfig = JudgingConfig()
    learning: LearningConfig = LearningConfig()
    network: NetworkConfig = NetworkConfig()
    ledger: LedgerConfig = LedgerConfig()
    engines: EnginesConfig = EnginesConfig()
    upstream: UpstreamConfig = UpstreamConfig()
    limits: LimitsConfig = LimitsConfig()
    server: ServerConfig = ServerConfig()
    keys: tuple[KeyConfig, ...] = ()

    def offers(self) -> list[Offer]:
        """The models that `auto` chooses among."""
        return offers_of(self.models)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if any(map(is_auto, [*self.models, *self.routing.aliases])):
            raise ValueError("the name `auto` is the router's own")
        for alias, target in self.routing.aliases.items():
            if not is_auto(target) and target not in self.models:
                raise ValueError(f"the alias {alias} points at {target}, which is not under models")
        for key in self.keys:
            if unknown := sorted((key.models or set()) - self.models.keys()):
                raise ValueError(f"the key {key.name} allows {unknown[0]}, not under models")
        if unknown := sorted(self.network.rewards.rates.keys() - self.models.keys()):
            raise ValueError(f"the rewards have a rate for {unknown[0]}, not under models")
        if len({key.name for key in self.keys}) < len(self.keys):
            raise ValueError("two keys have the same name")
        return self


def parse_config(data: bytes, source: Path) -> Config:
    try:
        return Config.model_validate(read_yaml(data, source) or {})
    except ValidationError as error:
        raise InvalidInput(f"{source}: {describe(error)}") from error


def load_config(path: Path | None) -> Config:
    """With no file, every default."""
    return Config() if path is None else parse_config(path.read_bytes(), path)
