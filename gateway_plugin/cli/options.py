"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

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
