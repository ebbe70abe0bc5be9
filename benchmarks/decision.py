"""One routing decision in process, beside semantic-router on MiniLM and beside int8 MiniLM alone.

    bash scripts/peers/semantic-router.sh
    python -m benchmarks.decision DATA

Each figure is a median of CPU time on one thread. The three take turns, a block of prompts at a
time, and every timed prompt is new to them. Assay is the starter, asked as the proxy asks it.
semantic-router has a local index of 8 routes with 8 utterances each. Both peers read at most 256
tokens.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import typer
from huggingface_hub import hf_hub_download
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

from benchmarks.ratio import HEADER, Ratio
from benchmarks.router_quality import DataArgument
from benchmarks.starter import load_starter
from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.numeric.onnx_session import open_session
from gateway_plugin.routing.decision import Needs, RouteQuery
from gateway_plugin.routing.router import Router
from trainers.readers import read_evidence

PEER = Path(__file__).parents[1] / ".tools" / "semantic-router"
MINILM, INT8_MINILM = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
SETS = {"llmrouter": "LLMRouter prompts", "alpacaeval2": "short chat prompts"}
WARM_UP, TIMED, BLOCK = 300, 300, 50
ROUTES, UTTERANCES, MOST_TOKENS = 8, 8, 256
Decide = Callable[[str], object]


def assay() -> Decide:
    router = load_starter(ROUTER, Router.load)
    return lambda text: router.route(RouteQuery((text,), needs=Needs(len(text) // 4 + 1)))


def int8_minilm() -> Decide:
    session = open_session(Path(hf_hub_download(INT8_MINILM, "onnx/model_quantized.onnx")))
    tokenizer = Tokenizer.from_file(hf_hub_download(INT8_MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)

    def embed(text: str) -> object:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return session.run(None, inputs)[0].mean(axis=1)

    return embed


def semantic_router(examples: list[str]) -> Decide:
    if not (PEER / "installed").exists():
        raise SystemExit("semantic-router is missing: run bash scripts/peers/semantic-router.sh")
    sys.path.append(str(PEER))
    import torch
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import HuggingFaceEncoder

    torch.set_num_threads(1)
    encoder = HuggingFaceEncoder(name=MINILM, tokenizer_kwargs={"model_max_length": MOST_TOKENS})
    routes = [
        Route(name=f"route-{number}", utterances=examples[number::ROUTES][:UTTERANCES])
        for number in range(ROUTES)
    ]
    return IndexedRouter(encoder=encoder, routes=routes)


def microseconds(decide: Decide, prompts: list[str]) -> list[float]:
    times = []
    for text in prompts:
        # The process's clock, since semantic-router encodes on another thread.
        start = time.process_time()
        decide(text)
        times.append(1e6 * (time.process_time() - start))
    return times


def medians(routers: list[Decide], prompts: list[str]) -> list[float]:
    times: list[list[float]] = [[] for _ in routers]
    for start in range(0, len(prompts), BLOCK):
        for decide, own in zip(routers, times, strict=True):
            own += microseconds(decide, prompts[start : start + BLOCK])
    return np.median(times, axis=1).tolist()


def measure(data: Path) -> Iterator[Ratio]:
    for name, title in SETS.items():
        prompts = sorted(set(read_evidence([data / "routing" / f"{name}.jsonl.gz"]).prompts))
        np.random.default_rng(0).shuffle(prompts)
        router = assay()
        peers = {
            "semantic-router on MiniLM": semantic_router(prompts[:WARM_UP]),
            "int8 MiniLM alone": int8_minilm(),
        }
        with threadpool_limits(1):
            microseconds(router, prompts[:WARM_UP])
            ours, *theirs = medians([router, *peers.values()], prompts[WARM_UP:][:TIMED])
        for peer, spent in zip(peers, theirs, strict=True):
            yield Ratio(f"Routing decisions, {title}", peer, 1e6 / ours, 1e6 / spent, "/s")


def main(data: DataArgument) -> None:
    print(HEADER)
    for ratio in measure(data):
        print(ratio.row(), flush=True)


if __name__ == "__main__":
    typer.run(main)
