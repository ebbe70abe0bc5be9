"""Evaluates the router against its baselines, on prompts that none was trained on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.decision import CHARS_PER_TOKEN, Offer, RouteQuery, parse_quality
from gateway_plugin.routing.dial import costs, well_covered_rows
from gateway_plugin.routing.encoder import Encoder
from gateway_plugin.routing.model import find_column
from gateway_plugin.routing.router import Router
from trainers.ecc.baselines import fit_baselines
from trainers.ecc.comparisons import PUBLISHED_PAIRS, Comparisons
from trainers.ecc.fitting import STEPS, RouterFit, fit_router
from trainers.ecc.folds import FOLDS, prompt_groups, split
from trainers.ecc.frontier import DialResult, Frontier, Replay
from trainers.ecc.gain import Predictions, gain
from trainers.ecc.outcomes import Outcomes, tabulate_outcomes
from trainers.readers.evidence import Evidence

DIALS = ("max", "1.0", "0.98", "0.95", "0.9", "0.8")
ROUTER = "Assay"
EVALUATION_STEPS = FOLDS * (STEPS + 1)
_VISIBLE_SAVING = 0.05


@dataclass(frozen=True)
class Evaluation:
    """Held-out results. `singles` has each offer's cost and quality as shares of `best_model`'s."""

    prompts: int
    models: list[str]
    best_model: str
    best_score: float
    singles: list[tuple[float, float]]
    dial: list[DialResult]
    frontiers: list[Frontier]
    gains: dict[str, float]
    verdict: str


class _Predictions:
    """Every method's held-out view of every prompt, filled in fold by fold."""

    def __init__(self, evidence: Evidence, offers: Sequence[Offer], seed: int) -> None:
        self.evidence, self.offers, self.seed = evidence, offers, seed
        self.columns = [find_column(offer, evidence.models, {}) for offer in offers]
        self.input_tokens = np.array([len(text) for text in evidence.prompts]) / CHARS_PER_TOKEN
        shape = evidence.scores.shape
        self.quality: dict[str, Floats] = defaultdict(lambda: np.zeros(shape, np.float32))
        self.output_tokens: Floats = np.zeros(shape, np.float32)
        self.picks = {dial: np.zeros(shape[0], np.int64) for dial in DIALS}

    def expected_cost(self) -> Floats:
        return costs(self.offers, self.input_tokens, self.output_tokens[:, self.columns])

    def summarise(self, outcomes: Outcomes, gains: dict[str, float]) -> Evaluation:
        evidence, columns = self.evidence, self.columns
        rows = well_covered_rows(outcomes.covered[:, columns])
        outcomes = outcomes.take(rows)
        written = evidence.output_chars / CHARS_PER_TOKEN
        written = np.where(np.isnan(written), self.output_tokens, written)
        replay = Replay(
            prompt_groups(evidence.items)[rows],
            outcomes.unbiased()[:, columns],
            costs(self.offers, self.input_tokens, written[:, columns])[rows],
            self.expected_cost()[rows],
        )
        if len({item.task for item in evidence.items}) == 1:
            del self.quality["task labels"]
        frontiers = [
            replay.fixed_frontier("best single", [replay.best]),
            replay.fixed_frontier("random mix", [replay.best, *range(len(columns))]),
            *(replay.frontier(name, each[rows][:, columns]) for name, each in self.quality.items()),
        ]
        if outcomes.weights[:, columns].all():
            frontiers.append(replay.frontier("oracle", replay.outcome))
        dial = [replay.result(name, picks[rows]) for name, picks in self.picks.items()]
        names = [offer.name for offer in self.offers]
        best, best_score = names[replay.best], float(replay.outcome[:, replay.best].mean())
        singles, verdict = replay.single_models(), _verdict(best, *dial[:2])
        return Evaluation(
            len(rows), names, best, best_score, singles, dial, frontiers, gains, verdict
        )


def evaluate_fit(fit: RouterFit, evidence: Evidence, router: Router, seed: int) -> Evaluation:
    """Evaluate on a training run's own folds. They also set the dial, so this is optimistic."""
    held_out, found = fit.model.held_out, _Predictions(evidence, router.offers, seed)
    for train, held in fit.folds:
        tasks = [evidence.items[row].task for row in held]
        seen = (evidence.take(train), fit.features[train], fit.outcomes.take(train).unbiased())
        for name, quality in fit_baselines(*seen, fit.features[held], tasks, seed).quality.items():
            found.quality[name][held] = quality
    found.quality[ROUTER] = held_out.predicted.astype(np.float32)
    found.output_tokens = held_out.mixture() @ fit.model.clusters.output_tokens
    quality, cost = found.quality[ROUTER][:, found.columns], found.expected_cost()
    for dial, picks in found.picks.items():
        rate = router.dial.setting(parse_quality(dial)).rate
        picks[:] = (
            router.dial.ranking[0] if rate is None else (quality - rate * cost).argmax(axis=1)
        )
    return found.summarise(fit.outcomes, fit.gains)


def cross_validate(
    evidence: Evidence,
    offers: Sequence[Offer],
    make_encoder: Callable[[Sequence[str]], Encoder],
    seed: int = 0,
    advance: Callable[[int], None] = lambda steps: None,
) -> Evaluation:
    """Train from scratch for each fold, and route its held-out prompts as the gateway would."""
    found, rng = _Predictions(evidence, offers, seed), np.random.default_rng(seed)
    losses: dict[str, list[tuple[Floats, Floats]]] = defaultdict(list)
    for train, held in split(evidence.items, rng):
        seen, unseen = evidence.take(train), evidence.take(held)
        fit = fit_router(seen, make_encoder(seen.prompts), seed=seed, advance=advance)
        clusters, features = fit.model.clusters, fit.model.features(unseen.prompts)
        tasks = [item.task for item in unseen.items]
        baselines = fit_baselines(
            seen, fit.features, fit.outcomes.unbiased(), features, tasks, seed
        )
        quality = baselines.quality | {ROUTER: clusters.expected_quality(features)}
        for name, predicted in quality.items():
            found.quality[name][held] = predicted
        mixture = clusters.mixture(features)
        found.output_tokens[held] = mixture @ clusters.output_tokens
        router = Router(replace(fit.model, offers=tuple(offers)))
        for dial, picks in found.picks.items():
            picks[held] = route_all(router, unseen.prompts, parse_quality(dial))

        asked = Comparisons.sample(unseen, PUBLISHED_PAIRS, rng)
        ours = Predictions(
            mixture, clusters.strengths, fit.overall_strengths, asked, *asked.split_probe(rng)
        )
        ecc, weight = baselines.published, clusters.probe_weight.item()
        flat, probed_flat = ours.losses(0), ours.probed_losses(weight, 0)
        losses["gain"].append((ours.losses(), flat))
        losses["gain_with_probe"].append((ours.probed_losses(weight), probed_flat))
        losses["published_gain"].append((asked.losses(ecc.infer(features), ecc.strengths), flat))
        probed = ours.unprobed.losses(ecc.infer(features, ours.probe), ecc.strengths)
        losses["published_gain_with_probe"].append((probed, probed_flat))
        advance(1)
    gains = {name: gain(*np.hstack(folds)) for name, folds in losses.items()}
    return found.summarise(tabulate_outcomes(evidence), gains)


def route_all(router: Router, prompts: Sequence[str], quality: float) -> Ints:
    """The index in the pool of the model that each prompt is routed to."""
    index = {offer.name: index for index, offer in enumerate(router.offers)}
    return np.array([index[router.route(RouteQuery((text,), quality)).model] for text in prompts])


def _verdict(best: str, most: DialResult, equal: DialResult) -> str:
    better, cheaper = most.points.low > 0, equal.cost.high < 1 - _VISIBLE_SAVING
    gained = f"At quality max, routing scores {most.points.value:.1f} points above {best}"
    saved = (
        f"At quality 1.0 it keeps {equal.quality.value:.1%} of that model's quality for "
        f"{equal.cost.value:.0%} of its cost."
    )
    if better:
        return f"{gained}, the best single model. {saved}"
    if cheaper:
        return f"Routing gains no quality over {best}, the best single model. {saved}"
    return (
        f"Routing gains nothing here: it neither beats {best}, the best single model, nor matches "
        "it for less."
    )
