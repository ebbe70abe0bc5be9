"""`assay init`, `assay calibrate` and `assay add-model`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.cli.options import taking_options
from gateway_plugin.config import parse_config
from gateway_plugin.config.prices import read_prices
from gateway_plugin.errors import Conflict, InvalidInput, NotFound
from gateway_plugin.fileio.atomic import write_atomically
from gateway_plugin.routing.model import RouterModel
from trainers.calibration.discovery import Served, chats, discover, draft_config
from trainers.commands.calibrate_options import ExamOptions
from trainers.commands.calibrate_run import Calibration
from trainers.commands.llm_options import parse_url, parse_variable
from trainers.grading.graders import Grader
from trainers.readers.rows import listed
from trainers.reports.progress import note

ItemsArgument = Annotated[
    Path,
    typer.Argument(metavar="ITEMS", help="Questions with answers, prompts, or a request log."),
]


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
    prices: Annotated[
        Path | None, typer.Option("--prices", metavar="CSV", help="Each model's prices.")
    ] = None,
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


def _wanted(served: Sequence[Served], models: Sequence[str] | None) -> list[Served]:
    names = list(dict.fromkeys(one.model for one in served))
    kept = models or list(filter(chats, names))
    if not kept or set(kept) - set(names):
        absent = listed([name for name in kept if name not in names]) or "a chat model"
        raise NotFound(f"no endpoint serves {absent}; they list {listed(names) or 'nothing'}")
    return [one for one in served if one.model in kept]


@taking_options
def calibrate(
    options: ExamOptions,
    items: ItemsArgument,
    limit: Annotated[
        int | None, typer.Option("--limit", min=1, help="Ask a random sample of this many items.")
    ] = None,
) -> None:
    """Ask each configured model each item, grade the answers, and publish a router.

    Replies are kept, so running it again resumes. --llm-url names a judge for open prompts.
    """
    calibration = Calibration(options, items)
    if len(calibration.offers) < 2:
        raise InvalidInput(f"{options.config}: routing needs two or more routable models")
    exam = calibration.prepare(calibration.problems[:limit], calibration.offers)
    if options.dry_run:
        return
    evidence = calibration.measure(exam)
    from trainers.ecc.training import train_router

    offers = [offer for offer in calibration.offers if offer.name in evidence.models]
    artifact = train_router(evidence, calibration.store, offers=offers, seed=options.seed)
    calibration.report(evidence, artifact)


@taking_options
def add_model(
    options: ExamOptions,
    name: Annotated[str, typer.Argument(metavar="MODEL", help="Its name in the configuration.")],
    items: ItemsArgument,
    limit: Annotated[
        int, typer.Option("--limit", min=1, help="Ask this many of the items that tell most.")
    ] = 100,
) -> None:
    """Measure one more model on the items that tell most, keeping the router's clusters.

    Use the items and the grader that the router was calibrated with, so that scores compare.
    """
    from trainers.ecc.new_model import add_model as publish_with_model
    from trainers.ecc.new_model import choose_items

    calibration = Calibration(options, items)
    if not (added := [offer for offer in calibration.offers if offer.name == name]):
        raise NotFound(f"{options.config} has no routable model {name!r}; add it there first")
    router = calibration.store.load(ROUTER, RouterModel.load)
    known = {*router.models, *router.aliases}
    pool = [one for one in calibration.offers if one in added or {one.name, one.like} & known]
    prompts = [problem.question.prompt for problem in calibration.problems]
    telling = choose_items(router, prompts, limit, options.seed)
    problems = [calibration.problems[place] for place in telling]
    # A pairwise judge needs the other models' answers too, which calibration left in the cache.
    compared = any(problem.grader is Grader.LLM for problem in problems)
    exam = calibration.prepare(problems, pool if compared else added)
    if options.dry_run:
        return
    evidence = calibration.measure(exam, only=name)
    artifact = publish_with_model(
        router, evidence, calibration.store, offers=pool, seed=options.seed
    )
    calibration.report(evidence, artifact)
