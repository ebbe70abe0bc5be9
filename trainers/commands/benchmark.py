"""`assay build-benchmark`."""

import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway_plugin.cli.options import JsonOption, SeedOption, taking_options
from gateway_plugin.cli.output import print_json, print_table
from gateway_plugin.config import load_config
from gateway_plugin.errors import InvalidInput
from trainers.benchmark_agent.documents import read_document, write_document
from trainers.benchmark_agent.executor.building import BuildResult, build_items
from trainers.benchmark_agent.lm_eval import export_tasks
from trainers.benchmark_agent.measures import evaluate_models, judge_quality
from trainers.benchmark_agent.output import beside, write_benchmark
from trainers.benchmark_agent.plan import Plan
from trainers.benchmark_agent.planner.agent import Planner
from trainers.benchmark_agent.planner.rule_based import plan_without_llm
from trainers.benchmark_agent.planner.search import DEFAULT_ENCODER, Search, load_encoder
from trainers.benchmark_agent.pool import Pool, read_pool
from trainers.benchmark_agent.report import Summary, write_report
from trainers.commands.llm_options import BatchLlmOptions
from trainers.commands.options import ColumnOption
from trainers.grading.task import CallSettings, EvaluatedModel
from trainers.llm import Budget, Cache, Client, run
from trainers.reports.progress import note


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class Clients:
    """The LLMs that build, rate and answer the set. All draw on one `budget`."""

    builder: Client | None
    judge: Client | None
    models: list[EvaluatedModel]
    budget: Budget


@dataclass(frozen=True, kw_only=True)
class BuildOptions(BatchLlmOptions):
    """The options of `assay build-benchmark`."""

    pool: Annotated[Path, _option("DIR", "A folder of data sets with answers.")]
    size: Annotated[int, typer.Option(min=1, help="The exact number of items.")]
    out: Annotated[Path, _option("FILE", "JSON Lines. The other outputs are written beside it.")]
    plan: Annotated[Path | None, _option("FILE", "Follow this plan, or write it if absent.")] = None
    plan_only: Annotated[bool, typer.Option("--plan-only", help="Stop at the plan.")] = False
    cards: Annotated[Path | None, _option("FILE", "The data sets' cards; written if absent.")] = (
        None
    )
    encoder: Annotated[str, _option("NAME", "The sentence-transformer that searches the pool.")] = (
        DEFAULT_ENCODER
    )
    judge_model: Annotated[str | None, _option("NAME", "A model at --llm-url to rate the set.")] = (
        None
    )
    config: Annotated[Path | None, _option("FILE", "Have these models answer the set.")] = None
    lm_eval: Annotated[Path | None, _option("DIR", "Also write lm-evaluation-harness tasks.")] = (
        None
    )
    columns: ColumnOption = None
    seed: SeedOption = 0
    json: JsonOption = False

    def clients(self) -> Clients:
        if self.judge_model and not self.llm_url:
            raise InvalidInput("--judge-model needs --llm-url")
        client = replace(self, llm_model=self.llm_model or self.judge_model).client()
        budget = client.budget if client else Budget(self.max_spend)
        judge, models = None, []
        if client and self.judge_model:
            endpoint = replace(client.endpoints[0], model=self.judge_model)
            judge = Client(endpoint, cache=Cache(self.cache), budget=budget)
        if self.config:
            config, pace = load_config(self.config), (self.concurrency, self.requests_per_minute)
            settings = CallSettings(Cache(self.cache), budget, *pace)
            models = [settings.connect(config, offer) for offer in config.offers()]
        return Clients(client if self.llm_model else None, judge, models, budget)


@taking_options
def build(
    options: BuildOptions,
    requirement: Annotated[str, typer.Argument(help="What the set should test, in plain words.")],
) -> None:
    """Build a verified evaluation set from a requirement, for `assay calibrate` to run.

    With --llm-url and --llm-model, an LLM plans, rewrites and reviews. Without, the pool is
    searched by embeddings and only the plain tools run. Run it again to resume.
    """
    _check_out(options)
    started, out, clients = time.monotonic(), options.out, options.clients()
    llm = clients.builder
    mode = (
        f"with the LLM {options.llm_model}" if llm else "no LLM: embedding search and plain tools"
    )
    note(f"Mode: {mode}.")
    shared_cards = options.pool / "cards.yaml"
    cards = options.cards or (shared_cards if shared_cards.exists() else beside(out, "cards.yaml"))
    pool = read_pool(options.pool, cards, options.columns)
    plan_path = options.plan or beside(out, "plan.yaml")
    plan = _plan(requirement.strip(), options, plan_path, pool, llm)
    if options.plan_only:
        print(plan_path)
        return
    if options.lm_eval and any(subtask.modality != "text" for subtask in plan.subtasks):
        raise InvalidInput("--lm-eval exports text items, and this plan has images or audio")

    with tempfile.TemporaryDirectory(prefix="assay-") as scratch:
        built = run(build_items(plan, pool, Path(scratch), options.seed, llm))
        lines = write_benchmark(out, built, pool)
        note(f"Wrote {len(lines)} items to {out}.")
        if options.lm_eval:
            tag = export_tasks(options.lm_eval, out.stem, built.drafts)
            note(f"Run it with: lm_eval --include_path {options.lm_eval} --tasks {tag}")
        summary = Summary(
            mode,
            plan.size,
            dict(built.rejections.most_common()),
            (time.monotonic() - started) / plan.size,
            clients.budget.spent / plan.size,
            run(judge_quality(clients.judge, requirement, built.drafts)) if clients.judge else None,
            evaluate_models(clients.models, built.drafts) if clients.models else [],
        )
    note(f"Report: {write_report(out, plan, summary, lines)}")
    if options.json:
        print_json(summary)
    else:
        _print_sources(built)


def _check_out(options: BuildOptions) -> None:
    out = options.out
    if out.is_dir() or out.suffix.lower() in (".gz", ".csv", ".tsv", ".parquet", ".yaml"):
        raise InvalidInput(f"--out names a JSON Lines file, such as set.jsonl; got {out}")
    if out.resolve().parent == options.pool.resolve():
        raise InvalidInput("--out is in the pool's folder, where it would be read as a data set")


def _plan(
    requirement: str, options: BuildOptions, path: Path, pool: Pool, llm: Client | None
) -> Plan:
    """The plan on disk if it is for this request, or else a new one, which is saved."""
    if path.exists():
        plan = read_document(path, Plan)
        same = (plan.requirement, plan.size) == (requirement, options.size)
        if options.plan and not same:
            raise InvalidInput(f"{path} is a plan for {plan.size} items of {plan.requirement!r}")
        if options.plan or (same and plan.planner == (options.llm_model or "none")):
            note(f"Following the plan in {path}; delete it to plan afresh.")
            return plan
    if (total := sum(len(dataset.items) for dataset in pool.values())) < options.size:
        raise InvalidInput(f"{options.size} items are asked for, and the whole pool has {total}")
    search = Search(pool, load_encoder(options.encoder))
    if llm:
        plan = run(Planner(requirement, search, llm, options.seed).plan(options.size))
    else:
        plan = plan_without_llm(requirement, options.size, search, options.seed)
    if path.exists():
        # It may hold someone's edits.
        path.replace(path.with_name(f"{path.name}.old"))
    write_document(path, plan)
    return plan


def _print_sources(built: BuildResult) -> None:
    counts = Counter((name, one.dataset) for name, drafts in built.items.items() for one in drafts)
    print_table(["subtask", "source", "items"], [(*key, count) for key, count in counts.items()])
    if built.rejections:
        print(f"Rejected and replaced: {built.causes()}")
