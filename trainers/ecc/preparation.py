"""What is checked and set up before any fitting: the evidence, the pool and the encoder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gateway_plugin.errors import InvalidInput
from gateway_plugin.numeric.arrays import Bools, Floats, Ints
from gateway_plugin.routing.decision import CHARS_PER_TOKEN, Offer
from gateway_plugin.routing.encoder import Encoder
from gateway_plugin.routing.model import find_column
from trainers.ecc.folds import prompt_groups
from trainers.ecc.lexicon import fit_static_encoder, starter_vocabulary
from trainers.ecc.outcomes import observed_scores
from trainers.ecc.quality import fit_output_tokens
from trainers.readers.evidence import Evidence
from trainers.reports.progress import note

FEWEST_PROMPTS = 20
STATIC = "static"
_FEWEST_RESULTS = 5


def usable_subset(evidence: Evidence) -> tuple[Ints, Ints]:
    """The rows and the models that a router can learn from. Too few of either is refused."""
    has_text = evidence.has_prompt
    if not has_text.any():
        raise InvalidInput(
            "the results have no prompt text, which is what a router learns from. Name its column "
            "with --column prompt=NAME; `assay leaderboard` ranks models without it"
        )
    if len(evidence.models) < 2:
        raise InvalidInput("the results cover one model, and a router needs at least two")
    seen = ~np.isnan(observed_scores(evidence)) & has_text[:, None]
    _require_prompts(evidence, np.any(seen, axis=1))
    enough = seen.sum(axis=0) >= _FEWEST_RESULTS
    if enough.sum() < 2:
        raise InvalidInput(
            f"too little data: a router needs two models with results on {_FEWEST_RESULTS} prompts"
        )
    rows = np.any(seen[:, enough], axis=1)
    _require_prompts(evidence, rows)
    if not has_text.all():
        note(f"Left out {(~has_text).sum()} items with no prompt text.")
    if not enough.all():
        names = ", ".join(repr(evidence.models[column]) for column in np.flatnonzero(~enough))
        note(f"Left out the models with under {_FEWEST_RESULTS} results: {names}.")
    return np.flatnonzero(rows), np.flatnonzero(enough)


def subset(evidence: Evidence, rows: Ints, columns: Ints) -> Evidence:
    return evidence.take(rows).of_models([evidence.models[column] for column in columns])


def default_pool(
    evidence: Evidence, offers: Sequence[Offer] | None
) -> tuple[tuple[Offer, ...], str]:
    """The pool, and what a reader should know of its prices."""
    if offers:
        for offer in offers:
            find_column(offer, evidence.models, {})
        return tuple(offers), ""
    if evidence.costs is not None and (~np.isnan(evidence.costs)).any(axis=0).all():
        offers = _priced_from_costs(evidence, evidence.costs)
        return offers, "prices are worked out from the costs in the training files"
    equal = tuple(Offer(name, 1.0, 1.0) for name in evidence.models)
    return equal, "no prices were given in training, so all models count as equal in price"


@contextmanager
def encoder_factory(name: str, evidence: Evidence) -> Iterator[Callable[[Sequence[str]], Encoder]]:
    """Yield a function from training prompts to the encoder called `name`."""
    if name == STATIC:
        yield partial(fit_static_encoder, starter_vocabulary())
        return
    from trainers.ecc.sentence_export import export_encoder

    with TemporaryDirectory() as folder:
        encoder = export_encoder(name, evidence.prompts, Path(folder))
        yield lambda prompts: encoder


def _require_prompts(evidence: Evidence, rows: Bools) -> None:
    count = len(set(prompt_groups(evidence.items)[rows]))
    if count < FEWEST_PROMPTS:
        raise InvalidInput(
            f"too little data: {count} distinct prompts have results, and a router needs at least "
            f"{FEWEST_PROMPTS} (a few hundred to do well)"
        )


def _priced_from_costs(evidence: Evidence, costs: Floats) -> tuple[Offer, ...]:
    """One price for both directions, at which each model's mean cost is the recorded one."""
    asked = np.mean([len(item.prompt) for item in evidence.items]) / CHARS_PER_TOKEN
    answered = fit_output_tokens(np.ones((len(costs), 1)), evidence.output_chars)[0]
    prices = (1e6 * np.nanmean(costs, axis=0) / (asked + answered)).tolist()
    return tuple(map(Offer, evidence.models, prices, prices))
