"""Shows an evaluation: as tables and sentences, and as a training run's HTML report."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import CountVectorizer

from gateway_plugin.numeric.arrays import Floats
from gateway_plugin.routing.encoder import excerpt
from gateway_plugin.routing.router import Router
from gateway_plugin.routing.tokens import without_surrogates
from trainers.ecc.evaluation import ROUTER, Evaluation
from trainers.ecc.fitting import RouterFit
from trainers.ecc.frontier import TARGETS, DialResult
from trainers.reports.figures import new_figure
from trainers.reports.page import write_page

REPORT = "report.html"
_EXAMPLE_CHARS = 180
_RANKED_MODELS = 6
_LABELLED_MODELS = 10
_BINS = 10


@dataclass(frozen=True)
class ClusterSummary:
    """One cluster, as the report describes it."""

    number: int
    share: float
    keywords: list[str]
    examples: list[str]
    ranking: list[tuple[str, float]]


@dataclass(frozen=True)
class Table:
    """Cells of text, for the terminal or a page."""

    header: list[str]
    rows: list[list[str]]


def write_report(
    path: Path, fit: RouterFit, prompts: list[str], router: Router, evaluation: Evaluation
) -> None:
    write_page(
        path,
        Path(__file__).with_name(REPORT),
        evaluation=evaluation,
        prompts=len(prompts),
        price_note=router.model.price_note,
        sentences=dial_sentences(evaluation),
        dial=dial_table(evaluation),
        methods=method_table(evaluation),
        gain=gain_sentence(evaluation),
        frontier=frontier_figure(evaluation),
        reliability=_reliability_figure(fit),
        cards=_cluster_summaries(fit, prompts, router),
    )


def dial_table(evaluation: Evaluation) -> Table:
    rows = [
        [each.dial, f"{each.quality:.3f}", f"{each.cost:.2f}", _most_used(evaluation, each)]
        for each in evaluation.dial
    ]
    return Table(["dial", "quality kept", "share of cost", "most used"], rows)


def method_table(evaluation: Evaluation) -> Table:
    header = ["method", "points over best", *(f"cost at {target}" for target in TARGETS)]
    rows = [
        [each.method, f"{each.points:+.1f}", *(f"{cost:.2f}" for cost in each.cost_at)]
        for each in evaluation.frontiers
    ]
    if len(evaluation.models) == 2:
        header.append("APGR")
        for row, each in zip(rows, evaluation.frontiers, strict=True):
            row.append("" if each.apgr is None else f"{each.apgr:.3f}")
    return Table(header, rows)


def gain_sentence(evaluation: Evaluation) -> str:
    """The gain in log-loss, in words; empty where no prompt has two results that differ."""

    def both(name: str) -> str:
        plain, probed = evaluation.gains[name], evaluation.gains[f"{name}_with_probe"]
        return f"{plain:.1%}" + ("" if math.isnan(probed) else f", or {probed:.1%} with a probe")

    if math.isnan(evaluation.gains["gain"]):
        return ""
    sentence = f"Gain in pairwise log-loss over one ranking for all prompts: {both('gain')}."
    if "published_gain" in evaluation.gains:
        sentence += f" Published ECC: {both('published_gain')}."
    return sentence


def dial_sentences(evaluation: Evaluation) -> list[str]:
    first, *lower = evaluation.dial
    if all(result.shares == first.shares for result in lower):
        return [_dial_sentence(first), "With these prices, a lower quality changes nothing."]
    return [_dial_sentence(result) for result in evaluation.dial]


def _dial_sentence(result: DialResult) -> str:
    saving = 1 - result.cost.value
    effect = f"saves {saving:.0%}" if saving > 0 else f"costs {-saving:.0%} more"
    if abs(saving) < 0.005:
        effect = "costs the same"
    return f"Quality {result.dial} {effect}, and keeps {result.quality.value:.1%} of the quality."


def _most_used(evaluation: Evaluation, result: DialResult) -> str:
    ranked = sorted(zip(result.shares, evaluation.models, strict=True), reverse=True)
    return ", ".join(f"{name} {share:.0%}" for share, name in ranked[:3] if share >= 0.005)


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
    """A curve's points by rising cost; if `mixed`, their upper hull, which a random mix reaches."""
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
    """A summary of each cluster that is some prompt's likeliest, the largest first."""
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
