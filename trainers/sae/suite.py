"""The items under study, from files of scores or of plain prompts."""

import difflib
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gateway_plugin.errors import InvalidInput, NotFound
from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.profiles.tokens import word_ngrams
from trainers.readers import read_evidence, read_questions, read_rows
from trainers.readers.cells import SCORE
from trainers.readers.evidence import Item
from trainers.readers.rows import listed, suffix
from trainers.reports.progress import note

_RESULT_COLUMNS = ("scores", *SCORE, "winner", "preference", "resps")
_FEWEST_TEMPLATED = 20
_TEMPLATE_SAMPLE = 200
_TEMPLATE_SHARE = 0.6


@dataclass(frozen=True)
class Suite:
    """Items that all have a prompt. `scores` is items x models, NaN where there is none."""

    items: tuple[Item, ...]
    models: tuple[str, ...]
    scores: Floats

    @property
    def prompts(self) -> list[str]:
        return [item.prompt for item in self.items]

    @cached_property
    def benchmark_names(self) -> list[str]:
        return sorted(set(map(_benchmark, self.items)))

    @cached_property
    def benchmarks(self) -> Ints:
        """Each item's index in `benchmark_names`."""
        index = {name: number for number, name in enumerate(self.benchmark_names)}
        return np.array([index[_benchmark(item)] for item in self.items])

    def scores_of(self, model: str) -> Floats:
        if model in self.models:
            return self.scores[:, self.models.index(model)]
        if not self.models:
            raise NotFound(f"the files hold no scores, for {model!r} or any other model")
        nearest = difflib.get_close_matches(model, self.models, len(self.models), cutoff=0)
        raise NotFound(f"the files have no scores for {model!r}, only for {listed(nearest)}")

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.prompts, self.models)).encode())
        digest.update(np.nan_to_num(self.scores, nan=-1).tobytes())
        return digest.hexdigest()


def read_suite(paths: Sequence[Path], columns: Sequence[str] | None = None) -> Suite:
    """Read scores and prompts. Files of prompts alone add items that count toward coverage."""
    results = [path for path in paths if _holds_results(path, columns)]
    items: list[Item] = []
    models: list[str] = []
    scores: Floats = np.zeros((0, 0))
    if results:
        evidence = read_evidence(results, columns)
        asked = [row for row, item in enumerate(evidence.items) if item.prompt]
        scored = np.flatnonzero(~np.isnan(evidence.scores[asked]).all(0))
        items = [evidence.items[row] for row in asked]
        models = [evidence.models[column] for column in scored]
        scores = evidence.scores[asked][:, scored]
    for path in dict.fromkeys(paths):
        if path not in results:
            items += read_prompts(path, columns)
    if not items:
        raise InvalidInput(
            "concepts are found in the prompts, and these files have none; "
            "name their column with --column prompt=NAME"
        )
    unscored = np.full((len(items) - len(scores), len(models)), np.nan)
    return Suite(tuple(items), tuple(models), np.vstack([scores, unscored]))


def read_prompts(path: Path, columns: Sequence[str] | None = None) -> list[Item]:
    return [Item(one.id, one.prompt, one.task, path.name) for one in read_questions(path, columns)]


def find_templates(items: Iterable[Item]) -> tuple[str, ...]:
    """Runs of words that most prompts of some file share, such as how to format the answer."""
    files = defaultdict(list)
    for item in items:
        files[item.source].append(item.prompt)
    templates = set()
    for prompts in files.values():
        distinct = list(dict.fromkeys(prompts))
        sample = distinct[:: len(distinct) // _TEMPLATE_SAMPLE + 1]
        counts = Counter(one for text in sample for one in {each[0] for each in word_ngrams(text)})
        enough = max(_FEWEST_TEMPLATED, _TEMPLATE_SHARE * len(sample))
        templates |= {ngram for ngram, count in counts.items() if count >= enough}
    return tuple(sorted(templates))


def _benchmark(item: Item) -> str:
    return item.task or item.source


def _holds_results(path: Path, columns: Sequence[str] | None) -> bool:
    if suffix(path) == ".txt":
        return False
    if path.is_dir() or (first := next(read_rows(path, columns))).has(*_RESULT_COLUMNS):
        return True
    # What is left is a table with a column for each model, or else prompts.
    if first.has("answer", "choices", "messages", "body"):
        return False
    try:
        read_evidence([path], columns)
    except InvalidInput as error:
        note(f"{path} is read as prompts without scores ({error})")
        return False
    return True
