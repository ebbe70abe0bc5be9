"""Reads and validates YAML files that people write, such as the configuration."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gateway_plugin.errors import InvalidInput


class Section(BaseModel):
    """An immutable model that refuses unknown keys, so that a misspelt one is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _skip_empty(cls, fields: Any) -> Any:
        """A key with nothing under it, as when its lines are commented out, has its default."""
        if not isinstance(fields, dict):
            return fields
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {k: v for k, v in fields.items() if v is not None or k not in optional}


def describe(error: ValidationError) -> str:
    """Format each error as `path.to.key: what is wrong`, without the value: it may be a secret."""
    faults = []
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = "unknown key"
        elif fault["type"] == "model_type":
            message = "expected keys and their values"
        elif fault["type"] in ("tuple_type", "frozen_set_type"):
            message = "expected a list"
        where = ".".join(str(part) for part in fault["loc"])
        faults.append(f"{where}: {message}" if where else message)
    return "; ".join(faults)


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(data: bytes, source: Path) -> Any:
    try:
        return yaml.load(data, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidInput(f"{source}{line}: not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{source}: not valid YAML in UTF-8: {error}") from error
