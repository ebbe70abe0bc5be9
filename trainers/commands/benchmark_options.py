"""The options of `assay build-benchmark`, and the clients that they describe."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.cli.options import JsonOption, SeedOption
from gateway_plugin.config import load_config
from gateway_plugin.errors import InvalidInput
from trainers.benchmark_agent.planner.search import DEFAULT_ENCODER
from trainers.commands import llm_options as llm
from trainers.commands.options import ColumnOption
from trainers.grading.evaluation import Examinee, Terms
from trainers.llm import Budget, Cache, Client


def _named(kind: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=kind, help=text)
    return option


@dataclass(frozen=True)
class Cast:
    """Who is asked what. All draw on one `budget`."""

    builder: Client | None
    judge: Client | None
    examinees: list[Examinee]
    budget: Budget


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    pool: Annotated[Path, _named("DIR", "A folder of data sets with answers.")]
    size: Annotated[int, typer.Option(min=1, help="The exact number of items.")]
    out: Annotated[Path, _named("FILE", "JSON Lines. The other outputs are written beside it.")]
    plan: Annotated[Path | None, _named("FILE", "Follow this plan, or write it if absent.")] = None
    plan_only: Annotated[bool, typer.Option("--plan-only", help="Stop at the plan.")] = False
    cards: Annotated[Path | None, _named("FILE", "The data sets' cards; written if absent.")] = None
    encoder: Annotated[str, _named("NAME", "The sentence-transformer that searches the pool.")] = (
        DEFAULT_ENCODER
    )
    llm_url: llm.LlmUrlOption = None
    llm_model: llm.LlmModelOption = None
    llm_key_env: llm.LlmKeyOption = None
    llm_prices: llm.LlmPricesOption = None
    judge_model: Annotated[str | None, _named("NAME", "A model at --llm-url to rate the set.")] = (
        None
    )
    config: Annotated[Path | None, _named("FILE", "Have these models answer the set.")] = None
    lm_eval: Annotated[Path | None, _named("DIR", "Also write lm-evaluation-harness tasks.")] = None
    max_spend: llm.MaxSpendOption = None
    concurrency: llm.ConcurrencyOption = None
    requests_per_minute: llm.RateOption = None
    cache: llm.CacheOption = None
    columns: ColumnOption = None
    seed: SeedOption = 0
    json: JsonOption = False

    def cast(self) -> Cast:
        if self.judge_model and not self.llm_url:
            raise InvalidInput("--judge-model needs --llm-url")
        pace = self.concurrency, self.requests_per_minute
        client = llm.client_from_options(
            self.llm_url,
            self.llm_model or self.judge_model,
            self.llm_key_env,
            self.llm_prices,
            self.max_spend,
            *pace,
            self.cache,
        )
        budget = client.budget if client else Budget(self.max_spend)
        judge, examinees = None, []
        if client and self.judge_model:
            endpoint = replace(client.endpoints[0], model=self.judge_model)
            judge = Client(endpoint, cache=Cache(self.cache), budget=budget)
        if self.config:
            config, terms = load_config(self.config), Terms(Cache(self.cache), budget, *pace)
            examinees = [terms.examinee(config, offer) for offer in config.offers()]
        return Cast(client if self.llm_model else None, judge, examinees, budget)
