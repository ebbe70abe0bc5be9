"""Turns rows into encoded windows, and those into batches."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch

from gateway_plugin.judging.encoding import MARKS, Encoder, Tokens
from gateway_plugin.judging.views import parse_query, quotation, windows
from trainers.judges.cheats import Cheat, CheatGenerator
from trainers.judges.networks import LONGEST_SPAN
from trainers.judges.rows import Row, Split

GOOD = 0.7
_REFRAMED_SHARE = 0.15
_WINDOWS_OF_A_ROW = 3
_SORTED_TOGETHER = 1000
_PAD_TO = 8


@dataclass(frozen=True, slots=True)
class Example:
    """One window to train on. `spans` are the evidence's token ranges that hold a reference."""

    row: Row
    tokens: Tokens
    honest: bool = True
    spans: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Batch:
    """Examples, padded into tensors."""

    examples: Sequence[Example]
    ids: torch.Tensor
    marks: torch.Tensor
    mask: torch.Tensor


def subsample(rows: Sequence[Row], rng: random.Random) -> list[Row]:
    """Keep each query, with all its answers, with the probability of its weight."""
    draws: dict[str, float] = defaultdict(rng.random)
    return [row for row in rows if draws[row.query] < row.weight] or list(rows)


def variants(
    rows: Sequence[Row], split: Split, cheat_share: float, seed: int
) -> Iterator[tuple[Row, Cheat | None]]:
    """Every row, some reframed, and `cheat_share` as many cheats, made of the good ones.

    Small sources are cheated more often, so that each kind of task has cheats to learn from.
    """
    rng, generator = random.Random(seed), CheatGenerator(rows, split, seed)
    good: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        reframed = cheat_share > 0 and rng.random() < _REFRAMED_SHARE
        yield replace(row, output=generator.reframe(row)) if reframed else row, None
        if row.score >= GOOD and row.output:
            good[row.source].append(row)
    pools = list(good.values())
    odds = list(accumulate(len(pool) ** 0.4 for pool in pools))
    # An answer to another question is the hardest cheat to learn.
    kinds = [*generator.kinds, *["other question"] * 2, "shuffled"]
    chosen = [
        rng.choice(rng.choices(pools, cum_weights=odds)[0])
        for _ in range(round(cheat_share * len(rows)) if pools else 0)
    ]
    for row in chosen:
        original = replace(row, output=generator.reframe(row)) if rng.random() < 0.1 else row
        if cheat := generator.make(rng.choice(kinds), original):
            yield replace(row, output=cheat.text, score=0.0, relative=False), cheat


def make_examples(
    rows: Sequence[Row], encoder: Encoder, split: Split, cheat_share: float, seed: int
) -> list[Example]:
    rng, examples = random.Random(seed), []
    for row, cheat in variants(subsample(rows, rng), split, cheat_share, seed):
        query, (first, *rest) = parse_query(row.query), windows(row.output)
        if cheat:
            window = rest[-1] if rest and cheat.appended else first
            examples.append(Example(row, encoder.encode(query.view(window)), honest=False))
            continue
        for window in (first, *rng.sample(rest, min(len(rest), _WINDOWS_OF_A_ROW - 1))):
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
    """Batches of like length. Answers to one query stay in pairs, for the ranking loss."""
    rng = random.Random(seed)
    same_query: dict[tuple[str, int], list[Example]] = defaultdict(list)
    for example in rng.sample(examples, len(examples)):
        same_query[example.row.query, len(example.tokens.ids) // 64].append(example)
    pairs = [same[at : at + 2] for same in same_query.values() for at in range(0, len(same), 2)]
    rng.shuffle(pairs)
    batches = []
    for start in range(0, len(pairs), _SORTED_TOGETHER):
        run = sorted(pairs[start : start + _SORTED_TOGETHER], key=_longest)
        flat = [example for pair in run for example in pair]
        batches += [flat[at : at + size] for at in range(0, len(flat), size)]
    rng.shuffle(batches)
    return batches


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    # Few distinct shapes let the CPU's kernel cache hold them all.
    length = math.ceil(_longest(examples) / _PAD_TO) * _PAD_TO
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
