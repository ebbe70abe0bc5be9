"""`assay calibrate` and `assay add-model`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gateway_plugin.artifacts.artifact import JUDGE, ROUTER, Artifact
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption, JsonOption, SeedOption, taking_options
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.config import load_config
from gateway_plugin.errors import InvalidInput, NotFound, Unavailable
from gateway_plugin.fileio.atomic import write_atomically
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.model import RouterModel
from trainers.calibration.cost import estimate_costs
from trainers.commands.llm_options import BatchLlmOptions
from trainers.commands.options import ColumnOption, check_output
from trainers.ecc import new_model
from trainers.ecc.preparation import FEWEST_PROMPTS
from trainers.ecc.training import train_router
from trainers.grading.graders import Grader
from trainers.grading.runner import run_task
from trainers.grading.task import CallSettings, EvalTask, Problem, read_problems
from trainers.llm import Budget, Cache, OverBudget
from trainers.readers.evidence import Evidence
from trainers.readers.scores import nested_lines
from trainers.reports.progress import note

ItemsArgument = Annotated[
    Path,
    typer.Argument(metavar="ITEMS", help="Questions with answers, prompts, or a request log."),
]


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions(BatchLlmOptions):
    """The options that `assay calibrate` and `assay add-model` share."""

    config: Annotated[
        Path, typer.Option("--config", metavar="FILE", help="The models, their costs and nodes.")
    ]
    artifacts: ArtifactsOption = None
    grader: Annotated[
        Grader, typer.Option(help="How to grade; auto picks what fits each item.")
    ] = Grader.AUTO
    max_tokens: Annotated[int, typer.Option(min=1, help="The longest answer.")] = 1024
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the estimate and stop.")] = False
    repeat_lost: Annotated[
        bool, typer.Option("--repeat-lost", help="Ask again what a killed run had in flight.")
    ] = False
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the scores, as JSON Lines.")
    ] = None
    columns: ColumnOption = None
    seed: SeedOption = 0
    json: JsonOption = False


@taking_options
def calibrate(
    options: CalibrateOptions,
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
    task = calibration.prepare(calibration.problems[:limit], calibration.offers)
    if options.dry_run:
        return
    evidence = calibration.measure(task)
    offers = [offer for offer in calibration.offers if offer.name in evidence.models]
    artifact = train_router(evidence, calibration.store, offers=offers, seed=options.seed)
    calibration.report(evidence, artifact)


@taking_options
def add_model(
    options: CalibrateOptions,
    name: Annotated[str, typer.Argument(metavar="MODEL", help="Its name in the configuration.")],
    items: ItemsArgument,
    limit: Annotated[
        int, typer.Option("--limit", min=1, help="Ask this many of the items that tell most.")
    ] = 100,
) -> None:
    """Measure one more model on the items that tell most, keeping the router's clusters.

    Use the items and the grader that the router was calibrated with, so that scores compare.
    """
    calibration = Calibration(options, items)
    if not (added := [offer for offer in calibration.offers if offer.name == name]):
        raise NotFound(f"{options.config} has no routable model {name!r}; add it there first")
    router = calibration.store.load(ROUTER, RouterModel.load)
    known = {*router.models, *router.aliases}
    pool = [one for one in calibration.offers if one in added or {one.name, one.like} & known]
    prompts = [problem.question.prompt for problem in calibration.problems]
    informative = new_model.choose_items(router, prompts, limit, options.seed)
    problems = [calibration.problems[index] for index in informative]
    # A pairwise judge needs the other models' answers too, which calibration left in the cache.
    compared = any(problem.grader is Grader.LLM for problem in problems)
    task = calibration.prepare(problems, pool if compared else added)
    if options.dry_run:
        return
    evidence = calibration.measure(task, only=name)
    artifact = new_model.add_model(
        router, evidence, calibration.store, offers=pool, seed=options.seed
    )
    calibration.report(evidence, artifact)


class Calibration:
    """One run of measuring models: all is checked first, then priced, and only then asked."""

    def __init__(self, options: CalibrateOptions, items: Path) -> None:
        self._options = options
        self._items = items
        self._config = load_config(options.config)
        self.offers = self._config.offers()
        self.store = Store(options.artifacts)
        self._cache = Cache(options.cache)
        self._judge = options.client()
        self._budget = self._judge.budget if self._judge else Budget(options.max_spend)
        self._call_settings = CallSettings(
            self._cache,
            self._budget,
            options.concurrency,
            options.requests_per_minute,
            options.repeat_lost,
        )
        self.problems = read_problems(
            items, options.columns, options.grader, self._judge is not None, options.seed
        )

    def prepare(self, problems: Sequence[Problem], offers: Sequence[Offer]) -> EvalTask:
        """Assemble the evaluation task, and print what it will cost."""
        if len(problems) < FEWEST_PROMPTS:
            raise InvalidInput(
                f"{len(problems)} different items are too few; a router needs at least "
                f"{FEWEST_PROMPTS}, and a few hundred serve it well"
            )
        graders = Counter(problem.grader for problem in problems)
        note(f"Grading: {', '.join(f'{n} items by {name}' for name, n in graders.most_common())}")
        if graders[Grader.CASCADE]:
            note(
                "The cascade cannot check facts. Answers (--column answer=NAME) or a judge "
                "(--llm-url) tell more."
            )
        task = EvalTask(
            problems,
            [self._call_settings.connect(self._config, offer) for offer in offers],
            self._options.max_tokens,
            self._judge if graders[Grader.LLM] else None,
            self.store.load(JUDGE, Cascade.load) if graders[Grader.CASCADE] else None,
        )
        self._print_estimate(task)
        return task

    def measure(self, task: EvalTask, only: str | None = None) -> Evidence:
        """The evidence on each model that answered, or on the one named."""
        self._check_outputs()
        try:
            evidence = run_task(task)
        except OverBudget as error:
            raise OverBudget(f"{error}, or with a lower --limit to use what there is") from error
        wanted = [only] if only else evidence.models
        counts = np.count_nonzero(~np.isnan(evidence.scores), axis=0)
        measured = [name for name in wanted if counts[evidence.models.index(name)]]
        if unmeasured := ", ".join(name for name in wanted if name not in measured):
            if len(measured) < min(2, len(wanted)):
                raise Unavailable(f"no graded answer from {unmeasured}; nothing is published")
            note(f"The router leaves out {unmeasured}: run this again, or set `routable: false`.")
        evidence = evidence.of_models(measured)
        if self._options.results:
            write_atomically(self._options.results, nested_lines(evidence))
        return evidence

    def report(self, evidence: Evidence, artifact: Artifact) -> None:
        counts = np.count_nonzero(~np.isnan(evidence.scores), axis=0)
        rows = list(zip(evidence.models, counts, np.nanmean(evidence.scores, 0), strict=True))
        if self._options.json:
            models = [dict(zip(("model", "graded", "mean_score"), r, strict=True)) for r in rows]
            print_json({"version": artifact.version, "spent": self._budget.spent, "models": models})
            return
        print_table(("model", "graded", "mean score"), ((a, b, f"{c:.3f}") for a, b, c in rows))
        print(f"Spent {self._budget.spent:.4g}. Published {artifact} in {self.store.root}.")

    def _print_estimate(self, task: EvalTask) -> None:
        """Print the cost: as the result of a dry run, and otherwise as a line of the log."""
        estimates = estimate_costs(task)
        calls, expected = sum(c.calls for c in estimates), sum(c.expected for c in estimates)
        at_most = sum(one.at_most for one in estimates)
        weighted = any(model.cost_weight is not None for model in self._config.models.values())
        unit = "units of cost_weight" if weighted else "USD"
        total = f"Estimate: {calls} calls, about {expected:.4g} {unit}, and at most {at_most:.4g}."
        if not self._options.dry_run:
            note(total)
        elif self._options.json:
            print_json(
                {"calls": calls, "expected": expected, "at_most": at_most, "models": estimates}
            )
        else:
            rows = (
                (c.model, c.calls, c.cached, f"{c.expected:.4g}", f"{c.at_most:.4g}")
                for c in estimates
            )
            print_table(("model", "calls", "cached", "expected", "at most"), rows)
            print(total)

    def _check_outputs(self) -> None:
        if results := self._options.results:
            if results.suffix != ".jsonl":
                raise InvalidInput(f"--results names a file that ends in .jsonl; got {results}")
            check_output(results, (self._items, self._options.config, self._cache.path))
        check_output(self.store.root / "probe")
