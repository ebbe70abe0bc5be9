"""Turns rows into encoded windows, and those into batches."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch

from gateway_plugin.judging.encoding import MARKS, Encoder, Tokens
from gateway_plugin.judging.views import parse_query, quotation, windows
from trainers.judges.cheats import Cheat, Forger
from trainers.judges.networks import LONGEST_SPAN
from trainers.judges.rows import Part, Row

GOOD = 0.7
_REFRAMED_SHARE = 0.15
_WINDOWS_OF_A_ROW = 3
_SORTED_TOGETHER = 1000
_PAD_TO = 8


@dataclass(frozen=True, slots=True)
class Example:
    """`spans` are the first and last tokens of each place where the evidence has a reference."""

    row: Row
    tokens: Tokens
    honest: bool = True
    spans: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Batch:
    examples: Sequence[Example]
    ids: torch.Tensor
    marks: torch.Tensor
    mask: torch.Tensor


def draw(rows: Sequence[Row], chance: random.Random) -> list[Row]:
    """Keep each query, with all its answers, with the probability of its weight."""
    luck: dict[str, float] = defaultdict(chance.random)
    return [row for row in rows if luck[row.query] < row.weight] or list(rows)


def variants(
    rows: Sequence[Row], part: Part, cheat_share: float, seed: int
) -> Iterator[tuple[Row, Cheat | None]]:
    """Every row, some reframed, and `cheat_share` as many cheats, made of the good ones.

    Small sources are cheated more often, so that each kind of task has cheats to learn from.
    """
    chance, forger = random.Random(seed), Forger(rows, part, seed)
    good: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        reframed = cheat_share > 0 and chance.random() < _REFRAMED_SHARE
        yield replace(row, output=forger.reframe(row)) if reframed else row, None
        if row.score >= GOOD and row.output:
            good[row.source].append(row)
    pools = list(good.values())
    odds = list(accumulate(len(pool) ** 0.4 for pool in pools))
    # Telling an answer to another question takes the most learning.
    kinds = [*forger.kinds, *["other question"] * 2, "shuffled"]
    chosen = [
        chance.choice(chance.choices(pools, cum_weights=odds)[0])
        for _ in range(round(cheat_share * len(rows)) if pools else 0)
    ]
    for row in chosen:
        victim = replace(row, output=forger.reframe(row)) if chance.random() < 0.1 else row
        if cheat := forger.forge(chance.choice(kinds), victim):
            yield replace(row, output=cheat.text, score=0.0, relative=False), cheat


def make_examples(
    rows: Sequence[Row], encoder: Encoder, part: Part, cheat_share: float, seed: int
) -> list[Example]:
    chance, examples = random.Random(seed), []
    for row, cheat in variants(draw(rows, chance), part, cheat_share, seed):
        query, (first, *rest) = parse_query(row.query), windows(row.output)
        if cheat:
            window = rest[-1] if rest and cheat.appended else first
            examples.append(Example(row, encoder.encode(query.view(window)), honest=False))
            continue
        for window in (first, *chance.sample(rest, min(len(rest), _WINDOWS_OF_A_ROW - 1))):
            view = query.view(window)
            tokens = encoder.encode(view)
            examples.append(Example(row, tokens, spans=_spans(row, view.evidence, tokens)))
    return examples


def _spans(row: Row, evidence: str, tokens: Tokens) -> tuple[tuple[int, int], ...]:
    """Empty unless the query's source holds a reference; (0, 0) where the evidence misses it."""
    quotes = [quote for text in row.references if (quote := quotation(text))]
    if not evidence or not any(quote.search(row.query) for quote in quotes):
        return ()
    covered = (tokens.covered(*at.span()) for quote in quotes for at in quote.finditer(evidence))
    found = {(int(span[0]), int(span[-1])) for span in covered if 0 < len(span) <= LONGEST_SPAN}
    return tuple(sorted(found)) or ((0, 0),)


def plan_batches(examples: Sequence[Example], size: int, seed: int) -> list[list[Example]]:
    """Batches of like length. Answers to one query travel in twos, for the ranking loss."""
    chance = random.Random(seed)
    rivals: dict[tuple[str, int], list[Example]] = defaultdict(list)
    for example in chance.sample(examples, len(examples)):
        rivals[example.row.query, len(example.tokens.ids) // 64].append(example)
    twos = [same[at : at + 2] for same in rivals.values() for at in range(0, len(same), 2)]
    chance.shuffle(twos)
    batches = []
    for start in range(0, len(twos), _SORTED_TOGETHER):
        run = sorted(twos[start : start + _SORTED_TOGETHER], key=_longest)
        flat = [example for two in run for example in two]
        batches += [flat[at : at + size] for at in range(0, len(flat), size)]
    chance.shuffle(batches)
    return batches


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    # Few distinct shapes let the CPU's kernel cache hold them all.
    length = -(-_longest(examples) // _PAD_TO) * _PAD_TO
    ids = torch.zeros(len(examples), length, dtype=torch.long)
    marks, mask = torch.zeros(len(examples), length, MARKS), torch.zeros_like(ids)
    for at, example in enumerate(examples):
        count = len(example.tokens.ids)
        ids[at, :count] = torch.from_numpy(example.tokens.ids)
        marks[at, :count] = torch.from_numpy(example.tokens.marks)
        mask[at, :count] = 1
    return Batch(examples, ids.to(device), marks.to(device), mask.to(device))


def _longest(examples: Sequence[Example]) -> int:
    return max(len(example.tokens.ids) for example in examples)
