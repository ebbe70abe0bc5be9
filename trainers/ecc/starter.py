"""Fits the starter router, from public data sets."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gateway_plugin.numeric.arrays import Floats, Ints
from gateway_plugin.routing.decision import Offer
from gateway_plugin.routing.model import HeldOut, RouterModel
from gateway_plugin.routing.static_encoder import Vocabulary
from trainers.ecc.fitting import STEPS, fit_router
from trainers.ecc.lexicon import fit_static_encoder
from trainers.readers import read_evidence
from trainers.readers.evidence import Evidence
from trainers.reports.progress import progress

# For each set: the most prompts to train on, so that the two large ones do not claim most of the
# clusters, and the most to keep for the dial, which bounds the artifact's size.
_SETS = {
    "llmrouter.jsonl.gz": (5000, 5000),
    "zeroeval.jsonl.gz": (2300, 2300),
    "mmlu_pro.jsonl.gz": (3000, 800),
    "routellm_mmlu.jsonl.gz": (2000, 400),
    "routellm_gsm8k.jsonl.gz": (500, 150),
}
_EXAMPLE_PRICES = {
    "gemma-2-9b-it": 0.1,
    "qwen2.5-7b-instruct": 0.2,
    "llama-3.1-8b-instruct": 0.2,
    "llama-3.3-nemotron-super-49b-v1": 0.9,
    "llama-3.1-nemotron-51b-instruct": 0.9,
}


def read_sets(data: Path) -> Evidence:
    return read_evidence([data / "routing" / name for name in _SETS])


def fit_starter(evidence: Evidence, vocabulary: Vocabulary) -> tuple[RouterModel, dict[str, float]]:
    """The model, and its held-out gains."""
    aliases = {name: one for name in evidence.models if (one := _canonical_name(name)) != name}
    evidence = _merge_spellings(evidence.take(_sample_each_set(evidence, 0)))
    with progress("Training the starter", STEPS) as advance:
        encoder = fit_static_encoder(vocabulary, evidence.prompts)
        fit = fit_router(evidence, encoder, advance=advance)
    kept = _sample_each_set(evidence, 1)
    model = replace(
        fit.model,
        held_out=HeldOut(**{key: part[kept] for key, part in vars(fit.model.held_out).items()}),
        aliases=aliases,
        offers=tuple(Offer(name, price, price) for name, price in _EXAMPLE_PRICES.items()),
        price_note="the starter's prices are examples",
    )
    return model, fit.gains


def _canonical_name(spelling: str) -> str:
    name = spelling.lower().rpartition("/")[2].removeprefix("meta-").removesuffix("-hf")
    return name.replace("-inst@sambanova", "-instruct")


def _merge_spellings(evidence: Evidence) -> Evidence:
    names, index = np.unique(list(map(_canonical_name, evidence.models)), return_inverse=True)

    def merged(table: Floats) -> Floats:
        return np.column_stack([np.fmax.reduce(table.T[index == one]) for one in range(len(names))])

    scores, output_chars = merged(evidence.scores), merged(evidence.output_chars)
    return Evidence(evidence.items, tuple(names.tolist()), scores, output_chars)


def _sample_each_set(evidence: Evidence, limit: int) -> Ints:
    rng, sources = np.random.default_rng(0), np.array([item.source for item in evidence.items])
    drawn = [
        rng.permutation(np.flatnonzero(sources == name))[: limits[limit]]
        for name, limits in _SETS.items()
    ]
    return np.sort(np.concatenate(drawn))
