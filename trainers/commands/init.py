"""`assay init`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.config import parse_config
from gateway_plugin.config.prices import read_prices
from gateway_plugin.errors import Conflict, InvalidInput, NotFound
from gateway_plugin.fileio.atomic import write_atomically
from trainers.calibration.discovery import ServedModel, discover, draft_config, is_chat_model
from trainers.commands.llm_options import parse_url, parse_variable
from trainers.readers.rows import listed
from trainers.reports.progress import note


def init(
    endpoints: Annotated[
        list[str],
        typer.Argument(
            metavar="URL[,VARIABLE]...",
            help="An OpenAI-compatible endpoint, and the variable that holds its key, if any.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", metavar="FILE")] = Path("assay.yaml"),
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="Keep only these models. Repeatable."),
    ] = None,
    prices: Annotated[Path | None, typer.Option(metavar="CSV", help="Each model's prices.")] = None,
) -> None:
    """Write a commented configuration with the models that the endpoints serve."""
    if out.exists():
        raise Conflict(f"{out} exists; move it away, or name another file with --out")
    offers = {offer.name: offer for offer in read_prices(prices)} if prices else {}
    keys = {
        parse_url(url): parse_variable(variable or None)
        for url, _, variable in (endpoint.partition(",") for endpoint in endpoints)
    }
    found = dict.fromkeys(one for url, key in keys.items() for one in discover(url, key))
    served = _wanted(list(found), models)
    names = list(dict.fromkeys(one.model for one in served))
    if offers and (unpriced := [name for name in names if name not in offers]):
        raise InvalidInput(f"{prices} has no price for {listed(unpriced)}; add it, or use --model")
    draft = draft_config(served, offers).encode()
    parse_config(draft, out)
    write_atomically(out, draft)
    print(f"Wrote {out} with {listed(names)}.")
    if not offers:
        note("The costs in it are guesses. Set yours, since routing saves by them.")


def _wanted(served: Sequence[ServedModel], models: Sequence[str] | None) -> list[ServedModel]:
    names = list(dict.fromkeys(one.model for one in served))
    kept = models or list(filter(is_chat_model, names))
    if not kept or set(kept) - set(names):
        absent = listed([name for name in kept if name not in names]) or "a chat model"
        raise NotFound(f"no endpoint serves {absent}; they list {listed(names) or 'nothing'}")
    return [one for one in served if one.model in kept]
