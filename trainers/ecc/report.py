"""The HTML report of a training run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import CountVectorizer

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.encoder import excerpt
from gateway_plugin.routing.router import Router
from gateway_plugin.routing.tokens import without_surrogates
from trainers.ecc import summary
from trainers.ecc.evaluation import ROUTER, Evaluation
from trainers.ecc.fitting import RouterFit
from trainers.reports.figures import new_figure
from trainers.reports.page import write_page

REPORT = "report.html"
_EXAMPLE_CHARS = 180
_RANKED_MODELS = 6
_LABELLED_MODELS = 10
_BINS = 10


@dataclass(frozen=True)
class ClusterSummary:
    number: int
    share: float
    keywords: list[str]
    examples: list[str]
    ranking: list[tuple[str, float]]


def write_report(
    path: Path, fit: RouterFit, prompts: list[str], router: Router, evaluation: Evaluation
) -> None:
    write_page(
        path,
        Path(__file__).with_name(REPORT),
        evaluation=evaluation,
        prompts=len(prompts),
        price_note=router.model.price_note,
        sentences=summary.dial_sentences(evaluation),
        dial=summary.dial_table(evaluation),
        methods=summary.method_table(evaluation),
        gain=summary.gain_sentence(evaluation),
        frontier=frontier_figure(evaluation),
        reliability=_reliability_figure(fit),
        cards=_cluster_summaries(fit, prompts, router),
    )


def frontier_figure(evaluation: Evaluation) -> Figure:
    figure, axes = new_figure(9, 5)
    floor = min(0.75, *(result.quality.value - 0.02 for result in evaluation.dial))
    for each in evaluation.frontiers[1:]:
        cost, quality = _upper_edge(each.cost, each.quality, mixed=each.method == "random mix")
        if each.method == ROUTER:
            axes.plot(cost, quality, label=each.method, color="black", linewidth=2.2)
        else:
            dashed = each.method in ("oracle", "random mix")
            axes.plot(cost, quality, "--" if dashed else "-", label=each.method, linewidth=1.1)
    settings = {
        (result.cost.value, result.quality.value): result.dial for result in evaluation.dial
    }
    axes.scatter(*zip(*settings, strict=True), color="black", zorder=3, label="the dial")
    for point, dial in settings.items():
        axes.annotate(dial, point, (-6, 4), textcoords="offset points", ha="right", weight="bold")
    axes.scatter(
        *zip(*evaluation.singles, strict=True), marker="x", color="grey", label="one model"
    )
    named = sorted(zip(evaluation.singles, evaluation.models, strict=True), key=lambda n: -n[0][1])
    for point, name in named[:_LABELLED_MODELS]:
        axes.annotate(
            name[:36], point, (5, -9), textcoords="offset points", fontsize=7, color="grey"
        )
    axes.set_xlabel(f"cost, as a share of that of {evaluation.best_model[:48]}")
    axes.set_ylabel("quality, as a share of that model's")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=floor)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _upper_edge(cost: list[float], quality: list[float], mixed: bool) -> tuple[Floats, Floats]:
    """By rising cost. A random mix also reaches the line between any two points."""
    edge: list[tuple[float, float]] = []
    for x, y in sorted(zip(cost, quality, strict=True)):
        if mixed and edge and y <= edge[-1][1]:
            continue
        while mixed and len(edge) > 1:
            (x0, y0), (x1, y1) = edge[-2:]
            if (y1 - y0) * (x - x0) > (y - y0) * (x1 - x0):
                break
            edge.pop()
        edge.append((x, y))
    return np.array(edge)[:, 0], np.array(edge)[:, 1]


def _reliability_figure(fit: RouterFit) -> Figure:
    measured = fit.outcomes.weights > 0
    predicted = fit.model.held_out.predicted[measured].astype(np.float64)
    outcome = fit.outcomes.scores[measured]
    bins = np.minimum(predicted * _BINS, _BINS - 1).astype(int)
    groups = [bins == each for each in np.flatnonzero(np.bincount(bins) > 1)]
    figure, axes = new_figure(5, 4.5)
    axes.plot([0, 1], [0, 1], "--", color="grey", linewidth=1)
    axes.errorbar(
        [predicted[group].mean() for group in groups],
        [outcome[group].mean() for group in groups],
        [2 * outcome[group].std() / np.sqrt(group.sum()) for group in groups],
        fmt="o-",
        color="black",
    )
    axes.set(xlabel="predicted quality", ylabel="measured quality")
    return figure


def _cluster_summaries(fit: RouterFit, prompts: list[str], router: Router) -> list[ClusterSummary]:
    """For each cluster that is some prompt's first, the largest first."""
    clusters = fit.model.clusters
    mixture = clusters.mixture(fit.features)
    cluster_of = mixture.argmax(axis=1)
    columns = [fit.model.column(offer) for offer in router.offers]
    quality = clusters.expected_quality(fit.features)[:, columns]
    keywords = _keywords(prompts, mixture)
    cards = []
    for cluster in np.unique(cluster_of).tolist():
        rows = np.flatnonzero(cluster_of == cluster)
        typical = rows[np.argsort(-mixture[rows, cluster])[:20]]
        examples = list(dict.fromkeys(_shortened(prompts[row]) for row in typical))[:3]
        means = quality[rows].mean(axis=0)
        best = np.argsort(-means)[:_RANKED_MODELS]
        ranking = [(router.offers[index].name, float(means[index])) for index in best]
        share = len(rows) / len(prompts)
        cards.append(ClusterSummary(cluster, share, keywords[cluster], examples, ranking))
    return sorted(cards, key=lambda card: -card.share)


def _keywords(prompts: list[str], mixture: Floats) -> list[list[str]]:
    """For each cluster, the words that are both frequent in it and rarer outside it."""
    counter = CountVectorizer(
        binary=True, stop_words="english", token_pattern=r"\b[^\W\d_]{3,24}\b", max_features=20_000
    )
    try:
        present = counter.fit_transform(map(excerpt, prompts))
    except ValueError:  # the prompts hold no words
        return [[] for _ in mixture.T]
    words = counter.get_feature_names_out()
    inside = (present.T @ mixture).T / (mixture.sum(axis=0)[:, None] + 1e-9)
    lift = inside * np.log((inside + 1e-9) / np.asarray(present.mean(axis=0)))
    return [words[np.argsort(-row)[:6]].tolist() for row in lift]


def _shortened(prompt: str) -> str:
    text = " ".join(without_surrogates(prompt[: 2 * _EXAMPLE_CHARS]).split())
    return text if len(text) <= _EXAMPLE_CHARS else f"{text[:_EXAMPLE_CHARS]}…"
