"""The options of every command that calls an LLM, and the client that they describe."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.config.models import check_url
from gateway_plugin.errors import InvalidInput
from trainers.llm import Budget, Cache, Client, Endpoint
from trainers.llm.endpoint import DEFAULT_CONCURRENCY


@dataclass(frozen=True, kw_only=True)
class LlmOptions:
    """Which LLM to call, and the most to spend on it."""

    llm_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An OpenAI-compatible endpoint, up to its /v1."),
    ] = None
    llm_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model to ask there.")
    ] = None
    llm_key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The variable that holds its API key.")
    ] = None
    llm_prices: Annotated[
        str | None,
        typer.Option(metavar="IN,OUT", help="Its USD for a million input and output tokens."),
    ] = None
    max_spend: Annotated[
        float | None,
        typer.Option(metavar="USD", help="Send no call that could take a run past this."),
    ] = None

    def client(self) -> Client | None:
        """The LLM's client, or None where no endpoint is named."""
        return self._client(None, None, None)

    def _client(
        self, concurrency: int | None, rate: int | None, cache: Path | None
    ) -> Client | None:
        if not any((self.llm_url, self.llm_model, self.llm_key_env, self.llm_prices)):
            return None
        if not self.llm_url or not self.llm_model:
            raise InvalidInput("naming an LLM takes both --llm-url and --llm-model")
        if self.max_spend is not None and self.llm_prices is None:
            raise InvalidInput("--max-spend needs --llm-prices, to know what a call costs")
        endpoint = Endpoint(
            parse_url(self.llm_url),
            self.llm_model,
            parse_variable(self.llm_key_env),
            *_parse_prices(self.llm_prices or "0,0"),
            concurrency or DEFAULT_CONCURRENCY,
            rate,
        )
        return Client(endpoint, cache=Cache(cache), budget=Budget(self.max_spend))


@dataclass(frozen=True, kw_only=True)
class BatchLlmOptions(LlmOptions):
    """For a command that makes many calls: also their pace, and where replies are cached."""

    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=256,
            help=f"Calls in flight at each endpoint. [default: {DEFAULT_CONCURRENCY}]",
        ),
    ] = None
    requests_per_minute: Annotated[
        int | None, typer.Option(min=1, help="The most calls to start at each endpoint.")
    ] = None
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Replies that are never asked for again. [default: $ASSAY_HOME/replies.sqlite]",
        ),
    ] = None

    def client(self) -> Client | None:
        return self._client(self.concurrency, self.requests_per_minute, self.cache)


def parse_url(url: str) -> str:
    try:
        return check_url(url)
    except ValueError as error:
        raise InvalidInput(str(error)) from error


def parse_variable(name: str | None) -> str | None:
    if name is not None and not name.isidentifier():
        raise InvalidInput("a key is given by the name of its environment variable, never itself")
    return name


def _parse_prices(text: str) -> tuple[float, float]:
    try:
        input_price, output_price = map(float, text.split(","))
        if 0 <= input_price < math.inf and 0 <= output_price < math.inf:
            return input_price, output_price
    except ValueError:
        pass
    raise InvalidInput(f"prices are IN,OUT for a million tokens, as in 0.15,0.6; got {text!r}")
