"""Replays LLMRouter through a real gateway. Only the chosen model's score is revealed, as feedback.

Usage: python -m benchmarks.learning {learn,degrade,poison} [DATA] [--seed N] [--quality DIAL]
"""

import hashlib
import json
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.router_quality import DataArgument
from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.prices import read_prices
from gateway_plugin.routing.decision import Offer, RouteQuery, parse_quality
from gateway_plugin.routing.router import Router
from tests.support.gateway import Gateway, model
from tests.support.node import Node
from tests.support.processes import ASSAY, environment, wait_for
from tests.support.routing import write_scores
from trainers.ecc.folds import prompt_groups
from trainers.ecc.training import train_router
from trainers.readers import read_evidence
from trainers.readers.evidence import Evidence

_TEST, _TRUSTED = 1000, 300
_EXPLORATION = 0.1
_KEYS = ("app", "liar")
_LEFT_OF_A_FALLEN_MODEL = 0.5


class Scenario(StrEnum):
    LEARN = "learn"
    DEGRADE = "degrade"
    POISON = "poison"


@dataclass(frozen=True)
class Parts:
    """No prompt is in two of them."""

    test: Evidence
    trusted: Evidence
    start: Evidence
    traffic: Evidence
    all_but_test: Evidence


def divide(evidence: Evidence, start: int, rng: np.random.Generator) -> Parts:
    order = rng.permutation(np.unique(prompt_groups(evidence.items), return_index=True)[1])
    parts = np.split(order, np.cumsum([_TEST, _TRUSTED, start]))
    return Parts(*map(evidence.take, [*parts, order[_TEST:]]))


def batches(evidence: Evidence, count: int, size: int) -> list[Evidence]:
    rows = np.arange(min(count * size, len(evidence.items)))
    return list(map(evidence.take, np.array_split(rows, count)))


def measure(router: Router, test: Evidence) -> str:
    """The mean score and the mean price of a million tokens, at two values of the dial."""
    prices = {offer.name: offer.input_price for offer in router.offers}
    said = []
    for dial in ("max", "1.0"):
        queries = (RouteQuery((item.prompt,), parse_quality(dial)) for item in test.items)
        picks = [router.route(query).model for query in queries]
        scores = test.scores[np.arange(len(picks)), list(map(test.models.index, picks))]
        said.append(f"{dial}: {scores.mean():.3f} at ${np.mean([prices[p] for p in picks]):.2f}")
    return "; ".join(said)


class Replay:
    def __init__(self, gateway: Gateway, start: Path, offers: Sequence[Offer]) -> None:
        self.gateway, self._start, self._offers = gateway, start, offers

    def router(self, version: str = "") -> Router:
        store = Store(self.gateway.artifacts)
        found = store.find(ROUTER, version) if version else store.candidates(ROUTER)[0]
        return Router.load(found, self._offers)

    def send(self, batch: Evidence, key: str = "app") -> Counter[str]:
        chosen: Counter[str] = Counter()
        for item, scores in zip(batch.items, batch.scores, strict=True):
            headers = self.gateway.chat(item.prompt, key=key).headers
            chosen[name := headers["x-assay-model"]] += 1
            score = 10 * scores[batch.models.index(name)]
            rating = {"request_id": headers["x-request-id"], "score": score}
            assert self.gateway.request("/v1/feedback", rating, key).status == 200
        return chosen

    def retrain(self, trusted: Evidence) -> tuple[str, bool]:
        """The candidate's version, and whether the gateway now serves it."""
        path = write_scores(self._start.with_name("trusted.jsonl"), trusted)
        options = ["--from-traffic", "--config", self.gateway.config_path, "--trusted", path]
        command = [*ASSAY, "train", "router", self._start, *options, "--json"]
        variables = environment(ASSAY_HOME=self.gateway.home)
        done = json.loads(subprocess.run(command, env=variables, capture_output=True).stdout)
        if done["promoted"]:
            wait_for(lambda: self.gateway.metric("assay_artifact_info", version=done["version"]))
        return done["version"], done["promoted"]


@contextmanager
def replaying(start: Evidence, offers: Sequence[Offer], quality: str) -> Iterator[Replay]:
    with TemporaryDirectory() as folder, Node() as node:
        config = {
            "models": {
                offer.name: model((f"n{number}", node), price=offer.input_price)
                for number, offer in enumerate(offers)
            },
            "keys": [{"name": k, "sha256": hashlib.sha256(k.encode()).hexdigest()} for k in _KEYS],
            "routing": {"quality": quality},
            "judging": {"sample_rate": 0},
            "learning": {"enabled": True, "exploration": _EXPLORATION},
        }
        gateway = Gateway(Path(folder), config)
        path = write_scores(Path(folder) / "start.jsonl", start)
        train_router(read_evidence([path]), Store(gateway.artifacts), offers=offers)
        with gateway:
            yield Replay(gateway, path, offers)


def learn(replay: Replay, parts: Parts) -> None:
    for batch in batches(parts.traffic, 3, 1200):
        replay.send(batch)
        version, promoted = replay.retrain(parts.trusted)
        print(f"candidate, {promoted=}:", measure(replay.router(version), parts.test))
    print("serving:", measure(replay.router(), parts.test))
    with TemporaryDirectory() as folder:
        full = train_router(parts.all_but_test, Store(Path(folder)), offers=replay.router().offers)
        print("trained on all:", measure(Router.load(full), parts.test))


def degrade(replay: Replay, parts: Parts, rng: np.random.Generator) -> None:
    router = replay.router()
    best = router.offers[router.dial.ranking[0]].name

    def fallen(evidence: Evidence) -> Evidence:
        scores = evidence.scores.copy()
        scores[:, evidence.models.index(best)] *= rng.random(len(scores)) < _LEFT_OF_A_FALLEN_MODEL
        return replace(evidence, scores=scores)

    def send(name: str, batch: Evidence) -> None:
        share = replay.send(batch)[best] / len(batch.items)
        drift = replay.gateway.metric("assay_model_shortfall", model=best, source="feedback")
        print(f"{name}: {share:.0%} of {len(batch.items)} to {best}, shortfall {drift:.2f}")

    *sound, first, second = batches(parts.traffic, 4, 400)
    for batch in sound:
        send("sound", batch)
    test = fallen(parts.test)
    send("fallen", fallen(first))
    print("before retraining:", measure(replay.router(), test))
    _, promoted = replay.retrain(fallen(parts.trusted))
    print(f"{promoted=}:", measure(replay.router(), test))
    send("retrained", fallen(second))


def poison(replay: Replay, parts: Parts) -> None:
    honest, *lies = batches(parts.traffic, 3, 600)
    replay.send(honest)
    for batch in lies:
        replay.send(replace(batch, scores=1 - batch.scores), "liar")
        version, promoted = replay.retrain(parts.trusted)
        print(f"candidate, {promoted=}:", measure(replay.router(version), parts.test))


def main(scenario: Scenario, data: DataArgument, seed: int = 0, quality: str = "max") -> None:
    offers = read_prices(data / "routing/llmrouter.prices.csv")
    evidence = read_evidence([data / "routing/llmrouter.jsonl.gz"])
    rng = np.random.default_rng(seed)
    parts = divide(evidence, 200 if scenario is Scenario.LEARN else 1500, rng)
    with replaying(parts.start, offers, quality) as replay:
        print(f"trained on {len(parts.start.items)}:", measure(replay.router(), parts.test))
        if scenario is Scenario.LEARN:
            learn(replay, parts)
        elif scenario is Scenario.DEGRADE:
            degrade(replay, parts, rng)
        else:
            poison(replay, parts)


if __name__ == "__main__":
    typer.run(main)
