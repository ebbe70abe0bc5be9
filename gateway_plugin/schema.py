"""The base of every schema for a file that a person writes."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Section(BaseModel):
    """Immutable, and strict about keys, so that a misspelt one is an error and not a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def describe(error: ValidationError) -> str:
    """Each fault as `path.to.key: what is wrong`, without the value, which may be a secret."""
    faults = []
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = "unknown key"
        where = ".".join(str(part) for part in fault["loc"])
        faults.append(f"{where}: {message}" if where else message)
    return "; ".join(faults)
