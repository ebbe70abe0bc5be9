"""The options that `assay calibrate` and `assay add-model` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.cli.options import ArtifactsOption, JsonOption, SeedOption
from trainers.commands import llm_options as llm
from trainers.commands.options import ColumnOption
from trainers.grading.graders import Grader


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
