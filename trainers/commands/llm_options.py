"""The options of every command that calls an LLM, and the client that they describe."""

import math
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.config.models import check_url
from gateway_plugin.errors import InvalidInput
from trainers.llm.budget import Budget
from trainers.llm.cache import Cache
from trainers.llm.client import Client
from trainers.llm.endpoint import DEFAULT_CONCURRENCY, Endpoint

LlmUrlOption = Annotated[
    str | None,
    typer.Option("--llm-url", metavar="URL", help="An OpenAI-compatible endpoint, up to its /v1."),
]
LlmModelOption = Annotated[
    str | None, typer.Option("--llm-model", metavar="NAME", help="The model to ask there.")
]
LlmKeyOption = Annotated[
    str | None,
    typer.Option("--llm-key-env", metavar="VARIABLE", help="The variable that holds its API key."),
]
LlmPricesOption = Annotated[
    str | None,
    typer.Option(
        "--llm-prices", metavar="IN,OUT", help="Its USD for a million input and output tokens."
    ),
]
MaxSpendOption = Annotated[
    float | None,
    typer.Option(
        "--max-spend", metavar="USD", help="Send no call that could take a run past this."
    ),
]
ConcurrencyOption = Annotated[
    int | None,
    typer.Option(
        "--concurrency",
        min=1,
        max=256,
        help=f"Calls in flight at each endpoint. [default: {DEFAULT_CONCURRENCY}]",
    ),
]
RateOption = Annotated[
    int | None,
    typer.Option("--requests-per-minute", min=1, help="The most calls to start at each endpoint."),
]
CacheOption = Annotated[
    Path | None,
    typer.Option(
        "--cache",
        metavar="FILE",
        help="Replies that are never asked for again. [default: $ASSAY_HOME/replies.sqlite]",
    ),
]


def client_from_options(
    url: str | None,
    model: str | None,
    key_env: str | None = None,
    prices: str | None = None,
    max_spend: float | None = None,
    concurrency: int | None = None,
    requests_per_minute: int | None = None,
    cache: Path | None = None,
) -> Client | None:
    """None where no endpoint is named."""
    if not any((url, model, key_env, prices)):
        return None
    if not url or not model:
        raise InvalidInput("naming an LLM takes both --llm-url and --llm-model")
    if max_spend is not None and prices is None:
        raise InvalidInput("--max-spend needs --llm-prices, to know what a call costs")
    endpoint = Endpoint(
        parse_url(url),
        model,
        parse_variable(key_env),
        *parse_prices(prices or "0,0"),
        concurrency or DEFAULT_CONCURRENCY,
        requests_per_minute,
    )
    return Client(endpoint, cache=Cache(cache), budget=Budget(max_spend))


def parse_url(url: str) -> str:
    try:
        return check_url(url)
    except ValueError as error:
        raise InvalidInput(str(error)) from error


def parse_variable(name: str | None) -> str | None:
    if name is not None and not name.isidentifier():
        raise InvalidInput("a key is given by the name of its environment variable, never itself")
    return name


def parse_prices(text: str) -> tuple[float, float]:
    try:
        asking, answering = map(float, text.split(","))
        if 0 <= asking < math.inf and 0 <= answering < math.inf:
            return asking, answering
    except ValueError:
        pass
    raise InvalidInput(f"prices are IN,OUT for a million tokens, as in 0.15,0.6; got {text!r}")
