"""Trains a router and publishes it: the one call behind every command that does so."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gateway_plugin.artifacts.artifact import ROUTER, Artifact, Provenance
from gateway_plugin.artifacts.store import Store
from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.router import Router
from trainers.ecc.evaluation import Evaluation, evaluate_fit
from trainers.ecc.fitting import STEPS, fit_router
from trainers.ecc.preparation import STATIC, default_pool, encoder_factory, subset, usable_subset
from trainers.ecc.report import REPORT, dial_sentences, write_report
from trainers.readers.evidence import Evidence
from trainers.reports.progress import note, progress


def train_router(
    evidence: Evidence,
    store: Store,
    *,
    offers: Sequence[Offer] | None = None,
    encoder: str = STATIC,
    weights: Floats | None = None,
    withhold: bool = False,
    seed: int = 0,
) -> Artifact:
    """Fit, report on stderr and in the artifact's `report.html`, and publish.

    `offers` becomes the artifact's default pool, less any model with too few results. `weights`
    holds one for each cell of the scores, such as the inverse of its propensity.
    """
    rows, columns = usable_subset(evidence)
    fingerprint, listed = evidence.fingerprint(), set(evidence.models)
    evidence = subset(evidence, rows, columns)
    weights = None if weights is None else weights[rows][:, columns]
    left_out = listed - set(evidence.models)
    pool, price_note = default_pool(evidence, [o for o in offers or () if o.name not in left_out])
    store.root.mkdir(parents=True, exist_ok=True)

    note(f"Training on {len(rows):,} prompts and {len(columns)} models.")
    with encoder_factory(encoder, evidence) as make_encoder:
        with progress("Training the router", STEPS + 1) as advance:
            chosen = make_encoder(evidence.prompts)
            fit = fit_router(evidence, chosen, seed=seed, weights=weights, advance=advance)
            router = Router(replace(fit.model, offers=pool, price_note=price_note))
            evaluation = evaluate_fit(fit, evidence, router, seed)
            advance(1)

        def write(folder: Path) -> None:
            router.model.save(folder)
            write_report(folder / REPORT, fit, evidence.prompts, router, evaluation)

        metrics = {"clusters": len(router.cluster_shares), **_manifest_metrics(evaluation)}
        provenance = Provenance(data_fingerprint=fingerprint, seed=seed, metrics=metrics)
        artifact = store.publish(ROUTER, write, provenance, check=Router.load, withhold=withhold)

    note(evaluation.verdict)
    if price_note:
        note(f"Note: {price_note}.")
    for sentence in dial_sentences(evaluation):
        note(f"  {sentence}")
    note(f"Report: {artifact.path / REPORT}")
    return artifact


def _manifest_metrics(evaluation: Evaluation) -> dict[str, object]:
    """The held-out figures that a manifest keeps."""
    gains = {
        name: round(gain, 4) for name, gain in evaluation.gains.items() if not math.isnan(gain)
    }
    dial = {
        each.dial: {"quality": round(each.quality.value, 4), "cost": round(each.cost.value, 4)}
        for each in evaluation.dial
    }
    return {"best_model": evaluation.best_model, **gains, "dial": dial}
