"""Trains a router and publishes it: the one call behind every command that does so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gateway_plugin.arrays import Floats
from gateway_plugin.artifacts.artifact import ROUTER, Artifact, Provenance
from gateway_plugin.artifacts.store import Store
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.router import Router
from trainers.ecc.fitting import STEPS, fit_router
from trainers.ecc.lexicon import fit_static_encoder, starter_vocabulary
from trainers.evidence import Evidence
from trainers.progress import progress


def train_router(
    evidence: Evidence,
    store: Store,
    *,
    offers: Sequence[Offer] | None = None,
    weights: Floats | None = None,
    withhold: bool = False,
    seed: int = 0,
) -> Artifact:
    """Fit, report on stderr, and publish.

    `offers` becomes the artifact's default pool. `weights` holds one for each cell of the scores.
    """
    with progress("Training the router", STEPS) as advance:
        encoder = fit_static_encoder(starter_vocabulary(), [item.prompt for item in evidence.items])
        fit = fit_router(evidence, encoder, seed=seed, weights=weights, advance=advance)
    pool = offers or [Offer(name, 1, 1) for name in evidence.models]
    model = replace(fit.model, offers=tuple(pool))
    metrics = {name: value for name, value in fit.metrics.items() if not np.isnan(value)}
    provenance = Provenance(data_fingerprint=evidence.fingerprint(), seed=seed, metrics=metrics)
    return store.publish(ROUTER, model.save, provenance, check=Router.load, withhold=withhold)
