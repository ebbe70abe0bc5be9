"""Learning from the gateway's own traffic."""

from pydantic import Field

from gateway_plugin.config.traffic import Count, Share
from gateway_plugin.fileio.schema import Section


class LearningConfig(Section):
    """When `enabled`, routed prompts are stored, and `exploration` of them draw a model by lot."""

    enabled: bool = False
    exploration: Share = 0.05
    retention_days: float = Field(default=30.0, gt=0)
    max_records_per_key: Count = 20_000
    half_life_days: float = Field(default=7.0, gt=0)
