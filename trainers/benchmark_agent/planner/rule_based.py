"""Plans with no LLM: embedding search, and the tools that the requirement's keywords name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from gateway_plugin.errors import InvalidInput
from gateway_plugin.network.rewards.payouts import apportion
from trainers.benchmark_agent.candidates import Key, candidate_items
from trainers.benchmark_agent.plan import Plan, Source, Subtask
from trainers.benchmark_agent.planner.allocation import allocate
from trainers.benchmark_agent.planner.requirement import Requirement
from trainers.benchmark_agent.planner.search import Match, Search, relevant
from trainers.reports.progress import note

_LONGEST_NAME = 40


class _Scope(Enum):
    """How much of the pool is searched. It widens only while there are too few items."""

    BEST_SUBSETS = auto()
    FITTING_SUBSETS = auto()
    SINGLE_ITEMS = auto()


@dataclass(frozen=True)
class _SubtaskSpec:
    """A part of the requirement: `about` gives the topic, and `form` the modality and tools."""

    about: Requirement
    form: Requirement


def plan_without_llm(requirement: str, size: int, search: Search, seed: int) -> Plan:
    whole = Requirement(requirement)
    if not (whole.topic or whole.modality):
        raise InvalidInput("the requirement does not say what to test")
    specs = _split(whole, search)
    for scope in _Scope:
        subtasks, faults = _ground(specs, size, search, seed, scope)
        if not faults:
            return Plan(requirement=requirement, size=size, subtasks=subtasks)
    raise InvalidInput(
        f"{faults}. Ask for fewer items, add data to the pool, or say in the cards "
        "what its data sets are about"
    )


def _split(whole: Requirement, search: Search) -> list[_SubtaskSpec]:
    """Split the requirement into subtasks, where its clauses point to different data sets."""
    groups: dict[str, list[str]] = defaultdict(list)
    unmatched = []
    leading = search.by_cards(whole.topic or whole.text, whole.source_modalities)[:1]
    for clause in filter(lambda clause: clause.topic, whole.clauses()):
        if found := relevant(search.by_cards(clause.topic, clause.source_modalities)):
            # In "bias about age and religion", religion is no subject of its own.
            shared = [one for one in found if leading and one.dataset == leading[0].dataset]
            groups[(shared or found)[0].dataset].append(clause.text)
        else:
            unmatched.append(clause.text)
    lines = [Requirement(line) for line in whole.text.splitlines() if Requirement(line).topic]
    if len(lines) > 1 and unmatched:
        return [_SubtaskSpec(line, line) for line in lines]
    if len(groups) < 2:
        return [_SubtaskSpec(whole, whole)]
    for text in unmatched:
        note(f"No data set matches {text!r}, so no item is chosen for it.")
    # What is said apart from any topic, such as "all multiple choice", holds for every subtask.
    general = [clause.text for clause in whole.clauses() if not clause.topic]
    return [
        _SubtaskSpec(Requirement(", ".join(texts)), Requirement(", ".join([*texts, *general])))
        for texts in groups.values()
    ]


def _ground(
    specs: Sequence[_SubtaskSpec], size: int, search: Search, seed: int, scope: _Scope
) -> tuple[tuple[Subtask, ...], str]:
    """The subtasks with their quotas, or why there can be none."""
    subtasks: dict[str, Subtask] = {}
    last_resort = scope is _Scope.SINGLE_ITEMS
    for number, spec in enumerate(specs, 1):
        name = spec.about.topic[:_LONGEST_NAME].strip() or str(spec.form.modality)
        name = f"{name} {number}" if name in subtasks else name
        if subtask := _subtask(name, spec, _matches(spec, search, scope), search):
            subtasks[name] = subtask
        elif not last_resort or len(specs) == 1:
            return (), _nothing_fits(spec, search)
        else:
            note(f"Left out: {_nothing_fits(spec, search)}.")
    if not subtasks:
        return (), "nothing in the pool fits any part of the requirement"

    wanted = {
        name: list(candidate_items(one, one.sources, search.pool, seed))
        for name, one in subtasks.items()
    }
    quotas = apportion(size, dict.fromkeys(subtasks, 1.0))
    # Even shares where they fit; what one subtask lacks goes to those with items to spare.
    while (allocation := allocate(quotas, wanted)).shortfalls:
        short = {name for shortfall in allocation.shortfalls for name in shortfall.subtasks}
        quotas = {name: len(taken) for name, taken in allocation.taken.items()}
        roomy = [name for name in quotas if name not in short and _has_room(name, quotas, wanted)]
        if not roomy or not last_resort:
            return (), f"{size} items are asked for, and only {sum(quotas.values())} fit"
        note(f"{allocation.shortfalls[0]}; the other subtasks make up for it.")
        extra = apportion(size - sum(quotas.values()), dict.fromkeys(roomy, 1.0))
        quotas = {name: quota + extra.get(name, 0) for name, quota in quotas.items()}
    return tuple(
        one.model_copy(update={"quota": quotas[one.name]}) for one in subtasks.values()
    ), ""


def _has_room(name: str, quotas: dict[str, int], wanted: dict[str, list[Key]]) -> bool:
    return not allocate(quotas | {name: quotas[name] + 1}, wanted).shortfalls


def _matches(spec: _SubtaskSpec, search: Search, scope: _Scope) -> list[Match]:
    topic, modalities = spec.about.topic, spec.form.source_modalities
    if not topic:
        # Any subject will do, so real recordings are taken before text is read aloud.
        for modality in modalities:
            if found := search.by_cards(spec.about.text, [modality]):
                return [Match(match.dataset, match.similarity) for match in found]
        return []
    found = relevant(search.by_cards(topic, modalities, wide=scope is not _Scope.BEST_SUBSETS))
    return [*found, *search.by_items(topic, modalities)] if scope is _Scope.SINGLE_ITEMS else found


def _subtask(
    name: str, spec: _SubtaskSpec, matches: Sequence[Match], search: Search
) -> Subtask | None:
    if not matches:
        return None
    form = spec.form
    native = [search.pool[match.dataset].items[0].modality for match in matches]
    modality = form.modality or native[0]
    sources = [
        Source(
            dataset=match.dataset,
            subsets=match.subsets,
            items=match.items,
            steps=steps,
            similarity=round(match.similarity, 2),
        )
        for match, its in zip(matches, native, strict=True)
        if form.modality or its == modality
        for steps in form.variants(its)
    ]
    return Subtask.model_validate(
        {
            "name": name,
            "description": spec.about.text,
            "modality": modality,
            "answer_type": "choice" if form.wants_choices else "any",
            "quota": 0,
            "sources": sources,
        }
    )


def _nothing_fits(spec: _SubtaskSpec, search: Search) -> str:
    modalities = spec.form.source_modalities
    nearest = search.by_cards(spec.about.topic or spec.about.text, modalities)
    if not nearest:
        return f"{spec.about.text!r} needs {modalities[0]} items, and the pool has none"
    names = ", ".join(f"{match.dataset} at {match.similarity:.2f}" for match in nearest[:3])
    return f"nothing in the pool fits {spec.about.text!r} (the nearest: {names})"
