"""Options that several commands take."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

ArtifactsOption = Annotated[
    Path | None,
    typer.Option(
        "--artifacts", metavar="DIR", help="The artifact store. [default: $ASSAY_HOME/artifacts]"
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The gateway's YAML configuration.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seeds every random choice.")]


def taking_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of the command's first parameter, a dataclass, as options."""
    first, *own = inspect.signature(command).parameters.values()
    bundled = inspect.signature(first.annotation).parameters
    parameters = [*own, *bundled.values()]

    @wraps(command)
    def flattened(**values: Any) -> None:
        command(first.annotation(**{name: values.pop(name) for name in bundled}), **values)

    vars(flattened)["__signature__"] = inspect.Signature(parameters)
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
