"""`assay train sae` and `assay gaps`."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.artifacts.artifact import SAE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, JsonOption, SeedOption, taking_options
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.errors import InvalidInput, NotFound
from trainers.commands.llm_options import LlmOptions
from trainers.commands.options import ColumnOption, check_output
from trainers.commands.sae_tables import print_report
from trainers.llm import Client, run
from trainers.reports.progress import note
from trainers.sae.artifact import SaeArtifact
from trainers.sae.encoder import PromptEncoder
from trainers.sae.labelling import label_concepts
from trainers.sae.model_gaps import Baseline, GapFinder
from trainers.sae.report import as_json, build_report, explain
from trainers.sae.suite import read_prompts, read_suite
from trainers.sae.traffic import find_uncovered, requirement

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

FilesArgument = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Prompts, with or without models' scores.")
]


@taking_options
def train(
    llm: LlmOptions,
    files: FilesArgument,
    artifacts: ArtifactsOption = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help=f"A Hugging Face name or folder. [default: {DEFAULT_ENCODER}]"
        ),
    ] = None,
    layer: Annotated[
        int | None,
        typer.Option(
            min=0, help="0 is the embeddings. [default: an encoder's last, 2/3 up a decoder]"
        ),
    ] = None,
    concepts: Annotated[
        int | None,
        typer.Option(min=2, max=2**17, help="[default: a tenth of the prompts, 32-1024]"),
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(min=1, help="Concepts active on a token. [default: 4 or 8]")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="[default: twice the concepts, at least 500]")
    ] = None,
    max_tokens: Annotated[int, typer.Option(min=8, help="Tokens read of each prompt.")] = 128,
    saelens: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use this SAELens autoencoder; fit none.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its labels: index and description.")
    ] = None,
    columns: ColumnOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Learn concepts from a model's activations on the prompts, and publish them.

    The gaps of each model that has scores in the files are published with them.
    """
    if labels and not saelens:
        raise InvalidInput("--labels names the concepts of the autoencoder given by --saelens")
    if saelens and (concepts or top_k or steps):
        raise InvalidInput("--saelens fits nothing, so it takes no --concepts, --top-k or --steps")
    if concepts and top_k and top_k > concepts:
        raise InvalidInput("--top-k cannot be more than --concepts")
    client = llm.client()
    store, suite = Store(artifacts), read_suite(files, columns)

    from trainers.sae.training import Recipe, train_sae

    recipe = Recipe(encoder or DEFAULT_ENCODER, layer, max_tokens, concepts, top_k, steps, seed)
    if saelens:
        recipe = recipe.with_saelens(saelens, labels, encoder)
    # The store is on a real disk, where the temporary folder may be memory.
    (folder := store.root / SAE.name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
        sae = train_sae(suite, recipe, Path(scratch))
        if client:
            sae = run(_labelled(sae, client))
        finder = GapFinder(suite, sae.activations_of(suite.prompts), sae.concepts)
        version = _publish(sae, finder, store)
    summary = {"version": version, **sae.provenance.metrics}
    if json:
        print_json(summary)
    else:
        rows = ((k, round(v, 3) if isinstance(v, float) else v) for k, v in summary.items())
        print_table(("sae", ""), rows)


@taking_options
def gaps(
    llm: LlmOptions,
    files: FilesArgument,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose gaps. Without it, only coverage.")
    ] = None,
    artifacts: ArtifactsOption = None,
    compare: Annotated[
        str | None, typer.Option(metavar="NAME", help="A second model, to compare by concept.")
    ] = None,
    baseline: Annotated[
        Baseline,
        typer.Option(
            help="Expect the model's mean over all items, over the item's benchmark, or over "
            "items that the other models find as hard."
        ),
    ] = Baseline.OVERALL,
    fdr: Annotated[float, typer.Option(help="The false discovery rate to keep within.")] = 0.05,
    traffic: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Live prompts, to set against the files.")
    ] = None,
    requirement_only: Annotated[
        bool, typer.Option("--requirement", help="Print only what to build for that traffic.")
    ] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the explorer.")] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Publish the gaps of every model in the files.")
    ] = False,
    columns: ColumnOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Find the concepts that a model fails, that benchmarks lack, and that only traffic has."""
    _check_gaps_options(model, compare, fdr, requirement_only and (json or not traffic))
    if html:
        check_output(html, [*files, traffic])
    client = llm.client()
    store, suite = Store(artifacts), read_suite(files, columns)
    for name in filter(None, (model, compare)):
        suite.scores_of(name)
    live = read_prompts(traffic) if traffic else []

    sae = _load(store)
    encoder = PromptEncoder(sae.space, [*suite.items, *live])
    sae = encoder.extend(sae, suite.prompts)
    finder = GapFinder(suite, sae.activations_of(suite.prompts), sae.concepts, baseline, fdr)
    uncovered = find_uncovered(live, suite.items, encoder, fdr, seed) if live else None
    report = build_report(finder, model, compare, uncovered)
    if client:
        report = run(explain(report, client))
    if html:
        from trainers.sae.explorer import write_explorer

        write_explorer(html, report, finder, encoder)
    version = sae.version
    if publish:
        version = _publish(sae, replace(finder, concepts=report.concepts), store)

    if json:
        print_json(as_json(report, version))
    elif not requirement_only:
        print_report(report)
    elif report.uncovered:
        print(requirement(report.uncovered))
    else:
        note("the files cover the traffic, so there is no requirement")


async def _labelled(sae: SaeArtifact, client: Client) -> SaeArtifact:
    async with client:
        everything = range(len(sae.concepts))
        return replace(sae, concepts=await label_concepts(client, sae.concepts, everything))


def _publish(sae: SaeArtifact, finder: GapFinder, store: Store) -> str:
    """Publish with the finder's gaps. Models that its suite lacks keep the gaps that they had."""
    found = {model: finder.gaps(model) for model in finder.suite.models}
    updated = replace(sae, concepts=tuple(finder.concepts), gaps={**sae.gaps, **found})
    artifact = updated.publish(store)
    note(f"published {artifact}, with the gaps of {len(updated.gaps)} model(s)")
    return artifact.version


def _load(store: Store) -> SaeArtifact:
    try:
        return store.load(SAE, SaeArtifact.load)
    except NotFound as error:
        raise NotFound(f"{error}; run `assay train sae` first") from error


def _check_gaps_options(
    model: str | None, compare: str | None, fdr: float, stray_requirement: bool
) -> None:
    if compare and model in (None, compare):
        raise InvalidInput("--compare takes a model other than the one named by --model")
    if not 0 < fdr < 1:
        raise InvalidInput(f"--fdr is a share between 0 and 1, not {fdr}")
    if stray_requirement:
        raise InvalidInput("--requirement goes with --traffic, and without --json")
