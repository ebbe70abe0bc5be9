"""Trains a candidate router on traffic, and promotes it unless it is worse."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from gateway_plugin.artifacts.artifact import ROUTER, Artifact
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config import Config
from gateway_plugin.errors import InvalidInput
from gateway_plugin.learning import records
from gateway_plugin.learning.records import Record
from gateway_plugin.routing.router import Router
from gateway_plugin.storage.opening import open_database
from trainers.ecc.fitting import digests
from trainers.ecc.folds import prompt_key
from trainers.ecc.preparation import STATIC
from trainers.ecc.training import train_router
from trainers.readers.evidence import Evidence
from trainers.reports.progress import note
from trainers.traffic.changepoints import find_changepoints
from trainers.traffic.evidence import WeightedEvidence, join, observations, weigh
from trainers.traffic.promotion import DialComparison, compare, fully_scored


@dataclass(frozen=True)
class Retraining:
    """A retraining's outcome. `serving` served before; a candidate not `promoted` is withheld."""

    candidate: Artifact
    serving: str
    trials: list[DialComparison]
    promoted: bool


def read_traffic(config: Config) -> list[Record]:
    with closing(open_database(config.ledger)) as ledger, ledger.transaction(write=False) as reader:
        found = records.read(reader, config.learning, time.time())
    if not found:
        raise InvalidInput(
            "the ledger holds no traffic: serve with `learning: {enabled: true}`, and give this "
            "command the gateway's configuration and $ASSAY_HOME"
        )
    return found


def retrain(
    traffic: Sequence[Record],
    config: Config,
    store: Store,
    base: Evidence | None,
    trusted: Evidence | None,
    *,
    force: bool = False,
    encoder: str = STATIC,
    seed: int = 0,
) -> Retraining:
    """Train, compare and promote. With no `trusted` results, only `force` promotes."""
    offers = config.offers()
    if len(offers) < 2:
        raise InvalidInput("the configuration needs two routable models to train a router for")
    load = partial(Router.load, offers=offers)
    serving = store.load(ROUTER, load)
    weighted = _weighted(traffic, config, base)
    if trusted:
        trusted = fully_scored(trusted, [offer.name for offer in offers])
        weighted = _without_trusted(weighted, trusted)
        if known := np.isin(digests(trusted.prompts), serving.model.held_out.digest).sum():
            note(f"Note: the serving router trained on {known} trusted items, which favours it.")

    candidate = train_router(
        weighted.evidence,
        store,
        offers=offers,
        encoder=encoder,
        weights=weighted.weights,
        withhold=True,
        seed=seed,
    )
    # Even by force, a router that lacks one of the pool's models cannot serve.
    router = load(candidate)
    dials = dict.fromkeys([config.routing.quality, "max"])
    trials = compare(serving, router, trusted, dials) if trusted else []
    promoted = force or (bool(trials) and not any(trial.fault for trial in trials))
    if promoted:
        store.release(ROUTER, candidate.version)
        if pinned := store.selection(ROUTER).pinned:
            note(f"Note: {pinned} is pinned, and serves until it is unpinned.")
    return Retraining(candidate, serving.version, trials, promoted)


def _weighted(traffic: Sequence[Record], config: Config, base: Evidence | None) -> WeightedEvidence:
    seen = observations(traffic, config.models)
    if not seen:
        raise InvalidInput(
            f"none of the {len(traffic):,} stored requests has a score for a configured model: "
            "raise `judging.sample_rate`, or send feedback"
        )
    note(f"Traffic gives {len(seen):,} scores, from {len(traffic):,} requests.")
    changepoints = find_changepoints(seen)
    for model, at in changepoints.items():
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))
        note(f"{model} got worse at {when}, so only its traffic since then counts.")
    seen = [one for one in seen if one.served.at >= changepoints.get(one.served.model, 0)]
    if base:
        base = base.of_models([model for model in base.models if model not in changepoints])
    return join(base, seen, weigh(seen, config.learning.half_life_days))


def _without_trusted(weighted: WeightedEvidence, trusted: Evidence) -> WeightedEvidence:
    """Drop the trusted prompts, since training on them would flatter the candidate."""
    held = set(map(prompt_key, trusted.prompts))
    kept = np.array([prompt_key(text) not in held for text in weighted.evidence.prompts])
    if not kept.any():
        raise InvalidInput("every prompt is a trusted item, which leaves nothing to train on")
    if not kept.all():
        note(f"Left out {(~kept).sum():,} prompts that are trusted items.")
    return WeightedEvidence(weighted.evidence.take(np.flatnonzero(kept)), weighted.weights[kept])
