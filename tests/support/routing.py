"""Made-up evidence for routers: prompts on three subjects, and models with known skills."""

import json
from dataclasses import replace

import numpy as np

from gateway_plugin.routing.decision import Offer
from trainers.ecc.fitting import fit_router
from trainers.ecc.lexicon import fit_static_encoder, starter_vocabulary
from trainers.readers.evidence import Evidence, Item

WORDINGS = {
    "sums": (
        "What is {a} times {b}?",
        "Solve for x: {a}x + {b} = 0.",
        "A train covers {a} km in {b} hours. Calculate its speed.",
        "Find the remainder when {a} is divided by {b}.",
    ),
    "verse": (
        "Write a poem about the {thing} in {a} lines.",
        "Compose a sad ballad of {a} verses on a lonely {thing}.",
        "Tell a bedtime story about a {thing} and {a} dragons.",
    ),
    "code": (
        "Write a Python function that sorts a list of {a} {thing} objects.",
        "Why does my program crash with error {a} in the {thing} class?",
    ),
}
THINGS = ("river", "moon", "garden", "winter", "sailor", "forest", "candle", "mountain")
# The chance of a right answer on sums, verse and code.
SKILLS = {
    "big": (0.9, 0.9, 0.9),
    "counter": (0.98, 0.1, 0.3),
    "poet": (0.1, 0.98, 0.3),
}
OFFERS = (Offer("big", 10, 30), Offer("counter", 1, 2), Offer("poet", 0.5, 1))


def prompts(count, seed=0, subjects=tuple(WORDINGS)):
    """Pairs of a subject and a prompt on it."""
    rng = np.random.default_rng(seed)
    return [
        (
            subject := subjects[number % len(subjects)],
            rng.choice(WORDINGS[subject]).format(
                a=rng.integers(2, 900), b=rng.integers(2, 90), thing=rng.choice(THINGS)
            ),
        )
        for number in range(count)
    ]


def evidence(count, skills=SKILLS, seed=0, subjects=tuple(WORDINGS), source="made-up"):
    asked = prompts(count, seed, subjects)
    chance = np.array(list(skills.values())).T[[list(WORDINGS).index(task) for task, _ in asked]]
    scores = (np.random.default_rng(seed + 1).random(chance.shape) < chance).astype(float)
    items = tuple(Item(str(n), text, task, source) for n, (task, text) in enumerate(asked))
    lengths = np.array([[200.0 if task == "sums" else 1200.0] for task, _ in asked])
    return Evidence(items, tuple(skills), scores, lengths * np.ones_like(scores))


def fit(found, offers=None, **options):
    encoder = fit_static_encoder(starter_vocabulary(), found.prompts)
    offers = offers or tuple(Offer(name, 1, 1) for name in found.models)
    return replace(fit_router(found, encoder, **options).model, offers=offers)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def write_scores(path, found):
    rows = (
        {
            "id": item.id,
            "task": item.task,
            "prompt": item.prompt,
            "scores": {m: s for m, s in zip(found.models, row.tolist(), strict=True) if s >= 0},
        }
        for item, row in zip(found.items, found.scores, strict=True)
    )
    return write_lines(path, rows)


def write_prices(path, offers=OFFERS):
    rows = "".join(f"{offer.name},{offer.input_price},{offer.output_price}\n" for offer in offers)
    path.write_text("model,input_usd_per_mtok,output_usd_per_mtok\n" + rows, encoding="utf-8")
    return path
