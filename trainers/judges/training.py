"""Trains one tier's network: on general rows, and then on in-domain rows."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gateway_plugin.judging.encoding import Encoder
from trainers.judges.backbones import Recipe, build
from trainers.judges.examples import make_examples
from trainers.judges.fitting import Stage
from trainers.judges.networks import CrossEncoder, TextCNN
from trainers.judges.rows import Row, Split, fingerprint, of_split

_VALIDATION_EXAMPLES = 500


@dataclass(frozen=True)
class TrainedTier:
    """A trained network and its tokenizer, before export."""

    tier: str
    backbone: str
    network: TextCNN | CrossEncoder
    encoder: Encoder


def checkpoint_paths(recipe: Recipe, stages: Sequence[Sequence[Row]], folder: Path) -> list[Path]:
    """Each is named for all that leads up to it, so a run resumes only from its own."""
    digest, paths = hashlib.sha256(repr(recipe).encode()), []
    for rows in stages:
        digest.update(fingerprint(rows).encode())
        paths.append(folder / f"{recipe.tier}-{digest.hexdigest()[:16]}.safetensors")
    return paths


def train_network(
    recipe: Recipe, stages: Sequence[Sequence[Row]], checkpoints: Path, retain: float = 0.0
) -> TrainedTier:
    """`retain` of a stage's starting weights is mixed back in, against forgetting."""
    network, encoder = build(recipe)
    paths = checkpoint_paths(recipe, stages, checkpoints)
    for number, (rows, path) in enumerate(zip(stages, paths, strict=True), 1):
        stage = Stage(f"{recipe.tier}, stage {number}", network, recipe, path)
        if not stage.finished:
            # The networks meet cheats in the last stage, which is the one that they remember.
            cheats = recipe.cheat_share if number == len(stages) else 0.0
            training, validation = (
                make_examples(of_split(rows, split), encoder, split, cheats, recipe.seed)
                for split in (Split.TRAIN, Split.VALIDATION)
            )
            random.Random(recipe.seed).shuffle(validation)
            stage.fit(training, validation[:_VALIDATION_EXAMPLES])
        stage.keep_best(retain if number > 1 else 0.0)
    return TrainedTier(recipe.tier, recipe.backbone, network, encoder)
