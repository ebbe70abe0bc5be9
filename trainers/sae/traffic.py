"""What live prompts ask about and the evidence does not. This is Assay's addition to the paper."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from gateway_plugin.numeric.arrays import Bools
from gateway_plugin.profiles.tokens import TokenizedPrompt
from trainers.readers.evidence import Item
from trainers.reports.progress import note
from trainers.sae.artifact import Concept, describe_concepts
from trainers.sae.concept_stats import ConceptStats, collect_stats, is_content_word
from trainers.sae.encoder import PromptEncoder
from trainers.sae.model_gaps import activation_threshold
from trainers.sae.scores import Activations, ratio
from trainers.sae.significance import measure_shortfalls
from trainers.sae.state_cache import StateCache

_MOST_PROMPTS = 2000
_REFERENCE_ITEMS = 500
_NEIGHBOURS = 3
_OUTLIER_SHARE = 0.2
# Also keeps a word of one user's alone out of the requirement.
_FEWEST_PROMPTS = 3
_EXAMPLES = 5
_MOST_TOPICS = 6


@dataclass(frozen=True)
class Uncovered:
    """A concept that `share` of the traffic activates, with nothing like it in the evidence.

    One that `repeats` stronger ones is activated mostly by their prompts.
    """

    description: Concept
    share: float
    q_value: float
    examples: tuple[str, ...]
    repeats: bool


def find_uncovered(
    traffic: Sequence[Item],
    suite: Sequence[Item],
    encoder: PromptEncoder,
    false_discovery_rate: float,
    seed: int,
) -> list[Uncovered]:
    """Concepts that traffic uses significantly more than the suite, most traffic first.

    A popular topic that the suite does cover is told apart by its prompts' close neighbours.
    """
    rng = np.random.default_rng(seed)
    items = _sample(traffic, "traffic", rng)
    tokens = [encoder.tokenize(item.prompt) for item in items]
    known = [encoder.tokenize(item.prompt) for item in _sample(suite, "files", rng)]
    with _fitted_together([*tokens, *known], encoder, rng) as stats_of:
        live = stats_of(range(len(items))).activations
        evidence = stats_of(range(len(items), len(items) + len(known))).activations
        outlier = _far_from(evidence, live, rng)
        if not (novel := np.flatnonzero(outlier).tolist()):
            return []
        descriptions = describe_concepts(stats_of(novel), [tokens[row] for row in novel], {})

    is_evidence = np.repeat([1.0, 0.0], [evidence.shape[0], len(items)])
    both = sparse.vstack([evidence, live], "csr")
    q = measure_shortfalls(both, is_evidence, np.zeros(len(is_evidence), int)).q
    outlier_mass = outlier @ live
    wanted = (q <= false_discovery_rate) & (ratio(outlier_mass, live.sum(0)) > 0.5)

    uncovered, explained = [], np.zeros(len(items), bool)
    for concept in sorted(np.flatnonzero(wanted).tolist(), key=lambda one: -outlier_mass[one]):
        strengths = live[:, [concept]].toarray()[:, 0] * outlier
        touched = strengths >= activation_threshold(strengths)
        named = any(map(is_content_word, descriptions[concept].words))
        if touched.sum() < _FEWEST_PROMPTS or not named:
            continue
        rows = np.argsort(-strengths, kind="stable")[: min(_EXAMPLES, touched.sum())]
        uncovered.append(
            Uncovered(
                descriptions[concept],
                float(touched.mean()),
                float(q[concept]),
                tuple(items[row].id for row in rows),
                repeats=bool(explained[touched].mean() > 0.5),
            )
        )
        explained |= touched
    return uncovered


def topics(uncovered: Sequence[Uncovered]) -> list[Uncovered]:
    return [one for one in uncovered if not one.repeats][:_MOST_TOPICS]


def requirement(uncovered: Sequence[Uncovered]) -> str:
    """A sentence for each topic, as `assay build-benchmark` takes it. Empty if there are none."""
    lines = []
    for topic in topics(uncovered):
        about = topic.description
        words = ", ".join(filter(is_content_word, about.words))
        subject = f"{about.label} ({words})" if about.labelled_by == "llm" else words
        lines.append(f"Questions about {subject}.")
    return "\n".join(lines)


def _sample(items: Sequence[Item], name: str, rng: np.random.Generator) -> list[Item]:
    """A sample of the distinct prompts, so that a retried one counts once."""
    distinct = list({item.prompt: item for item in items}.values())
    if len(distinct) <= _MOST_PROMPTS:
        return distinct
    note(f"sampling {_MOST_PROMPTS} of the {len(distinct)} distinct prompts in the {name}")
    return [distinct[row] for row in rng.choice(len(distinct), _MOST_PROMPTS, replace=False)]


@contextmanager
def _fitted_together(
    both: Sequence[TokenizedPrompt], encoder: PromptEncoder, rng: np.random.Generator
) -> Iterator[Callable[[Sequence[int]], ConceptStats]]:
    """Fits concepts to both sets, since the artifact has none for a topic that it never saw.

    The fit is not told which prompt is from which set, so the test that follows stays valid.
    Yields a function that collects the statistics of the prompts at the given indices.
    """
    from trainers.sae.fitting import BATCH_TOKENS, default_shape, fit_dictionary

    with tempfile.TemporaryFile() as file:
        cache = StateCache(file, len(both), encoder.backbone.dimensions)
        cache.fill(encoder.backbone.states(both))
        batches = cache.batches(np.arange(len(both)), BATCH_TOKENS, rng)
        dictionary, _ = fit_dictionary(batches, *default_shape(len(both)))

        def stats_of(indices: Sequence[int]) -> ConceptStats:
            prompts = [both[index] for index in indices]
            codes = (dictionary.encode(cache[index]) for index in indices)
            return collect_stats(prompts, enumerate(codes), dictionary.width, _FEWEST_PROMPTS)

        yield stats_of


def _far_from(evidence: Activations, live: Activations, rng: np.random.Generator) -> Bools:
    """Whether each live prompt is as far from the evidence as the evidence's own outliers are."""
    count = min(_NEIGHBOURS, evidence.shape[0] - 1)
    if count < 1:
        return np.ones(live.shape[0], bool)
    index = NearestNeighbors(metric="cosine").fit(evidence)
    sample = evidence[rng.permutation(evidence.shape[0])[:_REFERENCE_ITEMS]]
    own = index.kneighbors(sample, count + 1)[0][:, 1:].mean(1)
    far: Bools = index.kneighbors(live, count)[0].mean(1) > np.quantile(own, 1 - _OUTLIER_SHARE)
    return far
