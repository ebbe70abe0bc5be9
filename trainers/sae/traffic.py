"""What live prompts ask about and the evidence does not. This is Assay's addition to the paper."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from gateway_plugin.numeric.arrays import Bools
from gateway_plugin.profiles.tokens import Tokens
from trainers.readers.evidence import Item
from trainers.reports.progress import note
from trainers.sae.atlas import Concept, describe_concepts
from trainers.sae.encoder import Encoder
from trainers.sae.model_gaps import touch_threshold
from trainers.sae.scores import Activations, ratio
from trainers.sae.significance import measure_shortfalls
from trainers.sae.spool import Spool
from trainers.sae.survey import Survey, is_telling, survey

_MOST_PROMPTS = 2000
_CALIBRATION_ITEMS = 500
_NEIGHBOURS = 3
_LONELY_SHARE = 0.2
# Also keeps a word of one user's alone out of the requirement.
_FEWEST_PROMPTS = 3
_EXAMPLES = 5
_MOST_TOPICS = 6


@dataclass(frozen=True)
class Uncovered:
    """`share` of the traffic touches the concept and has nothing like it in the evidence.

    One that `repeats` stronger ones is touched mostly by their prompts.
    """

    description: Concept
    share: float
    q_value: float
    examples: tuple[str, ...]
    repeats: bool


def find_uncovered(
    traffic: Sequence[Item],
    suite: Sequence[Item],
    encoder: Encoder,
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
    with _fitted_together([*tokens, *known], encoder, rng) as survey_of:
        live = survey_of(range(len(items))).activations
        evidence = survey_of(range(len(items), len(items) + len(known))).activations
        lonely = _far_from(evidence, live, rng)
        if not (novel := np.flatnonzero(lonely).tolist()):
            return []
        descriptions = describe_concepts(survey_of(novel), [tokens[row] for row in novel], {})

    is_evidence = np.repeat([1.0, 0.0], [evidence.shape[0], len(items)])
    both = sparse.vstack([evidence, live], "csr")
    q = measure_shortfalls(both, is_evidence, np.zeros(len(is_evidence), int)).q
    lonely_mass = lonely @ live
    wanted = (q <= false_discovery_rate) & (ratio(lonely_mass, live.sum(0)) > 0.5)

    uncovered, spoken_for = [], np.zeros(len(items), bool)
    for concept in sorted(np.flatnonzero(wanted).tolist(), key=lambda one: -lonely_mass[one]):
        strengths = live[:, [concept]].toarray()[:, 0] * lonely
        touched = strengths >= touch_threshold(strengths)
        if touched.sum() < _FEWEST_PROMPTS or not any(map(is_telling, descriptions[concept].words)):
            continue
        rows = np.argsort(-strengths, kind="stable")[: min(_EXAMPLES, touched.sum())]
        uncovered.append(
            Uncovered(
                descriptions[concept],
                float(touched.mean()),
                float(q[concept]),
                tuple(items[row].id for row in rows),
                repeats=bool(spoken_for[touched].mean() > 0.5),
            )
        )
        spoken_for |= touched
    return uncovered


def topics(uncovered: Sequence[Uncovered]) -> list[Uncovered]:
    return [one for one in uncovered if not one.repeats][:_MOST_TOPICS]


def requirement(uncovered: Sequence[Uncovered]) -> str:
    """A sentence for each topic, as `assay build-benchmark` takes it. Empty if there are none."""
    lines = []
    for topic in topics(uncovered):
        about = topic.description
        words = ", ".join(filter(is_telling, about.words))
        subject = f"{about.label} ({words})" if about.labelled_by == "llm" else words
        lines.append(f"Questions about {subject}.")
    return "\n".join(lines)


def _sample(items: Sequence[Item], name: str, rng: np.random.Generator) -> list[Item]:
    """A retried prompt counts once."""
    distinct = list({item.prompt: item for item in items}.values())
    if len(distinct) <= _MOST_PROMPTS:
        return distinct
    note(f"sampling {_MOST_PROMPTS} of the {len(distinct)} distinct prompts in the {name}")
    return [distinct[row] for row in rng.choice(len(distinct), _MOST_PROMPTS, replace=False)]


@contextmanager
def _fitted_together(
    both: Sequence[Tokens], encoder: Encoder, rng: np.random.Generator
) -> Iterator[Callable[[Sequence[int]], Survey]]:
    """Fits concepts to both sets, since the artifact has none for a topic that it never saw.

    The fit is not told which prompt is from which set, so the test that follows stays valid.
    Yields a function that surveys the prompts at the given places.
    """
    from trainers.sae.fitting import BATCH_TOKENS, fit_dictionary, usual_shape

    with tempfile.TemporaryFile() as file:
        spool = Spool(file, len(both), encoder.backbone.dimensions)
        spool.fill(encoder.backbone.states(both))
        batches = spool.batches(np.arange(len(both)), BATCH_TOKENS, rng)
        dictionary = fit_dictionary(batches, *usual_shape(len(both))).dictionary

        def survey_of(places: Sequence[int]) -> Survey:
            prompts = [both[place] for place in places]
            codes = (dictionary.encode(spool[place]) for place in places)
            return survey(prompts, enumerate(codes), dictionary.width, _FEWEST_PROMPTS)

        yield survey_of


def _far_from(evidence: Activations, live: Activations, rng: np.random.Generator) -> Bools:
    """Whether each live prompt is as far from the evidence as its own loneliest items are."""
    count = min(_NEIGHBOURS, evidence.shape[0] - 1)
    if count < 1:
        return np.ones(live.shape[0], bool)
    index = NearestNeighbors(metric="cosine").fit(evidence)
    sample = evidence[rng.permutation(evidence.shape[0])[:_CALIBRATION_ITEMS]]
    own = index.kneighbors(sample, count + 1)[0][:, 1:].mean(1)
    far: Bools = index.kneighbors(live, count)[0].mean(1) > np.quantile(own, 1 - _LONELY_SHARE)
    return far
