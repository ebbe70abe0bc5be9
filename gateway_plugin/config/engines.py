"""Where the models run."""

from typing import Literal

from gateway_plugin.schema import Section


class EnginesConfig(Section):
    routing: Literal["embedded"] = "embedded"
    judging: Literal["embedded"] = "embedded"
