"""Which concepts each benchmark, and the suite as a whole, lacks or over-represents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints
from trainers.sae.artifact import Concept
from trainers.sae.scores import Activations, across_benchmarks, coverage, performance
from trainers.sae.suite import Suite

_NEAR_ZERO = 0.01
# A concept keeps up to about this share of its activation from faint firing on other topics.
_STRAY_SHARE = 1 / 3


@dataclass(frozen=True)
class CoverageProfile:
    """A benchmark's or the suite's `coverage` and `performance`, each with a value a concept.

    The lists hold concept numbers, the clearest first. `in_scope` is an LLM's choice of `missing`.
    """

    name: str
    items: int
    score: float
    coverage: Floats
    performance: Floats
    missing: list[int]
    under_represented: list[int]
    over_represented: list[int]
    in_scope: list[int] | None = None


def profile_suite(
    suite: Suite, activations: Activations, concepts: Sequence[Concept], scores: Floats
) -> tuple[CoverageProfile, list[CoverageProfile]]:
    """The profile of the whole suite, and of each of its benchmarks."""
    covered = coverage(activations, suite.benchmarks)
    performed = performance(activations, suite.benchmarks, scores)
    benchmarks = [
        _profile(name, scores[suite.benchmarks == index], own, own, performed[index], concepts)
        for index, (name, own) in enumerate(zip(suite.benchmark_names, covered, strict=True))
    ]
    # Averaged over benchmarks, the topics of one very large benchmark would look lost.
    pooled = coverage(activations, np.zeros_like(suite.benchmarks))[0]
    means = across_benchmarks(covered), across_benchmarks(performed)
    return _profile("suite", scores, pooled, *means, concepts), benchmarks


def overlap(benchmarks: Sequence[CoverageProfile]) -> Floats:
    """Jaccard similarity of the concepts that two benchmarks cover at least averagely."""
    sets = np.array([benchmark.coverage >= 1 for benchmark in benchmarks], float)
    both = sets @ sets.T
    similarity: Floats = both / np.maximum(np.add.outer(sets.sum(1), sets.sum(1)) - both, 1)
    return similarity


def _profile(
    name: str,
    scores: Floats,
    pooled: Floats,
    covered: Floats,
    performed: Floats,
    concepts: Sequence[Concept],
) -> CoverageProfile:
    usual = np.array([concept.coverage for concept in concepts])
    named = np.array([concept.labelled_by != "none" for concept in concepts])
    absent = ~(pooled >= np.maximum(_NEAR_ZERO, _STRAY_SHARE * usual))
    present = _ordered(np.flatnonzero(~absent), covered)
    decile = len(present) // 10
    return CoverageProfile(
        name,
        len(scores),
        float(across_benchmarks(scores[:, None])[0]),
        covered,
        performed,
        missing=_ordered(np.flatnonzero(absent & named), pooled - usual),
        under_represented=present[:decile],
        over_represented=present[::-1][:decile],
    )


def _ordered(concepts: Ints, key: Floats) -> list[int]:
    return [int(concept) for concept in concepts[np.argsort(key[concepts], kind="stable")]]
