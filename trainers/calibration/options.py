"""The options that `assay calibrate` and `assay add-model` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway_plugin.cli.options import ArtifactsOption, JsonOption, SeedOption
from trainers.calibration.graders import Grader
from trainers.llm import options as llm
from trainers.readers import ColumnOption


@dataclass(frozen=True, kw_only=True)
class ExamOptions:
    config: Annotated[
        Path, typer.Option("--config", metavar="FILE", help="The models, their costs and nodes.")
    ]
    artifacts: ArtifactsOption = None
    grader: Annotated[
        Grader, typer.Option("--grader", help="How to grade; auto picks what fits each item.")
    ] = Grader.AUTO
    max_tokens: Annotated[int, typer.Option("--max-tokens", min=1, help="The longest answer.")] = (
        1024
    )
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the estimate and stop.")] = False
    max_spend: llm.MaxSpendOption = None
    concurrency: llm.ConcurrencyOption = None
    requests_per_minute: llm.RateOption = None
    cache: llm.CacheOption = None
    repeat_lost: Annotated[
        bool, typer.Option("--repeat-lost", help="Ask again what a killed run had in flight.")
    ] = False
    llm_url: llm.LlmUrlOption = None
    llm_model: llm.LlmModelOption = None
    llm_key_env: llm.LlmKeyOption = None
    llm_prices: llm.LlmPricesOption = None
    results: Annotated[
        Path | None,
        typer.Option("--results", metavar="FILE", help="Also write the scores, as JSON Lines."),
    ] = None
    columns: ColumnOption = None
    seed: SeedOption = 0
    json: JsonOption = False


def taking_exam_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of the command's first parameter as options of their own."""
    shared = inspect.signature(ExamOptions).parameters
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared.values()]

    @wraps(command)
    def flattened(**values: Any) -> None:
        command(ExamOptions(**{name: values.pop(name) for name in shared}), **values)

    vars(flattened)["__signature__"] = inspect.Signature(parameters)
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
