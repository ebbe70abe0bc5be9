"""An evaluation task: the questions, their graders, and the models that answer them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gateway_plugin.config import Config
from gateway_plugin.errors import InvalidInput
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.routing.decision import Feature, Offer
from trainers.grading.graders import Grader, grader_for
from trainers.llm import Budget, Cache, Client, Endpoint, Message, user
from trainers.llm.endpoint import DEFAULT_CONCURRENCY
from trainers.readers import Question, read_questions
from trainers.readers.evidence import Item
from trainers.reports.progress import note

_NEEDED_FEATURE = {"image": Feature.IMAGES, "audio": Feature.AUDIO}


@dataclass(frozen=True)
class Problem:
    """A question, and the grader of its answers."""

    question: Question
    grader: Grader

    def item(self) -> Item:
        asked = self.question
        return Item(asked.id, asked.prompt, asked.task, media=asked.row.text("file"))

    def messages(self) -> Sequence[Message]:
        """The request. It demands no format, so that answers are like those in live traffic."""
        question = self.question
        return question.messages or [user(question.prompt, *filter(None, [question.file]))]


@dataclass(frozen=True)
class EvaluatedModel:
    """A model under evaluation, and the client that calls it."""

    name: str
    client: Client
    features: frozenset[Feature]

    def supports(self, problem: Problem) -> bool:
        needed = _NEEDED_FEATURE.get(problem.question.modality)
        return needed is None or needed in self.features


@dataclass(frozen=True)
class CallSettings:
    """The cache, budget and pace of all calls to the configured models."""

    cache: Cache
    budget: Budget
    concurrency: int | None = None
    requests_per_minute: int | None = None
    repeat_lost: bool = True

    def connect(self, config: Config, offer: Offer) -> EvaluatedModel:
        concurrency = self.concurrency or DEFAULT_CONCURRENCY
        endpoints = [
            Endpoint(
                node.url,
                node.model or offer.name,
                node.api_key_env,
                offer.input_price,
                offer.output_price,
                min(concurrency, node.max_concurrency or concurrency),
                self.requests_per_minute,
                config.upstream.total_seconds,
            )
            for node in config.models[offer.name].nodes
            if "chat" in node.protocols
        ]
        if not endpoints:
            raise InvalidInput(
                f"{offer.name} has no node to ask; add one, or set `routable: false`"
            )
        client = Client(
            *endpoints, cache=self.cache, budget=self.budget, repeat_lost=self.repeat_lost
        )
        return EvaluatedModel(offer.name, client, offer.features)


@dataclass(frozen=True)
class EvalTask:
    """Problems for `models` to answer. `judge` grades the `llm` ones, and `cascade` its own."""

    problems: Sequence[Problem]
    models: Sequence[EvaluatedModel]
    max_tokens: int
    judge: Client | None
    cascade: Cascade | None

    def cells(self) -> list[tuple[int, int]]:
        """The (problem, model) indices of every answer to ask for, problem by problem."""
        return [
            (row, column)
            for row, problem in enumerate(self.problems)
            for column, model in enumerate(self.models)
            if model.supports(problem)
        ]


def read_problems(
    path: Path, columns: Sequence[str] | None, grader: Grader, has_llm: bool, seed: int
) -> list[Problem]:
    """Distinct problems in a seeded order, so that any first part of them is a fair sample."""
    questions = read_questions(path, columns)
    distinct = {(one.prompt, one.file, repr(one.messages)): one for one in reversed(questions)}
    if repeats := len(questions) - len(distinct):
        note(f"{path}: {repeats} items repeat an earlier one, and are asked once")
    problems = [Problem(one, grader_for(one, grader, has_llm)) for one in distinct.values()]
    for question in distinct.values():
        if question.file and not question.file.is_file():
            raise question.row.fault(f"there is no file {question.file}")
    random.Random(seed).shuffle(problems)
    return problems
