"""A folder of data sets: questions with their answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gateway_plugin.errors import InvalidInput
from trainers.benchmark_agent.cards import Card, Cards, derive_card
from trainers.benchmark_agent.documents import read_document, write_document
from trainers.readers import Question, read_questions
from trainers.readers.rows import suffix
from trainers.reports.progress import note

_DATA_SUFFIXES = {".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet"}


def subset_of(item: Question) -> str:
    return item.row.text("subset") or item.task


@dataclass(frozen=True)
class Dataset:
    """One file of the pool."""

    name: str
    card: Card
    items: Sequence[Question]

    @cached_property
    def subsets(self) -> dict[str, list[Question]]:
        subsets = defaultdict(list)
        for item in self.items:
            subsets[subset_of(item)].append(item)
        return dict(subsets)


Pool = Mapping[str, Dataset]


def read_pool(folder: Path, cards_path: Path, columns: Sequence[str] | None) -> Pool:
    """Read the data sets. One that has no card gets a derived one, which is added to the file."""
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a folder; --pool names a folder of data sets")
    written = read_document(cards_path, Cards).cards if cards_path.exists() else {}
    cards, pool = dict(written), {}
    for path in sorted(folder.glob("[!.~]*")):
        if suffix(path) not in _DATA_SUFFIXES:
            continue
        name = Path(path.name.removesuffix(".gz")).stem
        if name in pool:
            raise InvalidInput(f"two files in {folder} are called {name}; rename one")
        if name in cards and not cards[name].use:
            continue
        if items := _answered(path, columns):
            cards[name] = cards.get(name) or derive_card(name, items)
            pool[name] = Dataset(name, cards[name], items)
    if not pool:
        raise InvalidInput(f"{folder} holds no data set of questions with answers")
    if cards != written:
        write_document(cards_path, Cards(cards=cards))
    return pool


def _answered(path: Path, columns: Sequence[str] | None) -> list[Question]:
    items = read_questions(path, columns)
    answered = [item for item in items if item.answers]
    if missing := len(items) - len(answered):
        note(f"{path}: {missing} of {len(items)} items have no answer, and are left out")
    return answered
