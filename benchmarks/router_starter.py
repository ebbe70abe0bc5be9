"""The starter's recipe against a router trained on one set alone, on the same held-out prompts.

Usage: python -m benchmarks.router_starter [DATA] [--folds N]
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import typer

from benchmarks.router_quality import DataArgument
from gateway_plugin.cli.output import print_table
from gateway_plugin.config.prices import read_prices
from gateway_plugin.routing.decision import CHARS_PER_TOKEN, parse_quality
from gateway_plugin.routing.dial import costs
from gateway_plugin.routing.router import Router
from trainers.ecc.evaluation import route_all
from trainers.ecc.fitting import fit_router
from trainers.ecc.folds import FOLDS, split
from trainers.ecc.lexicon import fit_static_encoder, starter_vocabulary
from trainers.ecc.preparation import subset
from trainers.ecc.starter import fit_starter, read_sets

DIALS = ("max", "1.0", "0.95")
UNRECORDED_OUTPUT_TOKENS = 256


def main(data: DataArgument, folds: int = FOLDS) -> None:
    evidence, vocabulary = read_sets(data), starter_vocabulary()
    sources = np.array([item.source for item in evidence.items])
    totals = defaultdict(lambda: np.zeros(4))
    for train, held in split(evidence.items, np.random.default_rng(1))[:folds]:
        starter, _ = fit_starter(evidence.take(train), vocabulary)
        for name in ("llmrouter", "zeroeval"):
            offers = read_prices(data / "routing" / f"{name}.prices.csv")
            seen, unseen = (
                evidence.take(r[sources[r] == f"{name}.jsonl.gz"]) for r in (train, held)
            )
            own = subset(seen, np.arange(len(seen.items)), np.flatnonzero(seen.scores[0] >= 0))
            alone = fit_router(own, fit_static_encoder(vocabulary, own.prompts)).model
            columns = [evidence.models.index(offer.name) for offer in offers]
            prompts, scores = unseen.prompts, unseen.scores[:, columns]
            written = unseen.output_chars[:, columns] / CHARS_PER_TOKEN
            asked = np.array([len(text) / CHARS_PER_TOKEN for text in prompts])
            cost = costs(offers, asked, np.nan_to_num(written, nan=UNRECORDED_OUTPUT_TOKENS))
            best = np.full(len(prompts), seen.scores[:, columns].mean(axis=0).argmax())
            for label, model in (("starter", starter), ("that set alone", alone)):
                router = Router(replace(model, offers=tuple(offers)))
                for dial in DIALS:
                    picks = np.column_stack([route_all(router, prompts, parse_quality(dial)), best])
                    sums = [
                        np.take_along_axis(t, picks, axis=1).sum(axis=0) for t in (scores, cost)
                    ]
                    totals[name, dial, label] += np.concatenate(sums)
    print_table(
        ("set", "dial", "trained on", "quality kept", "share of cost"),
        ((*key, f"{t[0] / t[1]:.3f}", f"{t[2] / t[3]:.3f}") for key, t in sorted(totals.items())),
    )


if __name__ == "__main__":
    typer.run(main)
