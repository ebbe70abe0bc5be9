"""One decision beside one int8 MiniLM embedding, both on one thread, and the time to train.

Usage: python -m benchmarks.router_speed [DATA] [--no-training]
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from huggingface_hub import hf_hub_download
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

from benchmarks.router_quality import DataArgument
from gateway_plugin.artifacts.artifact import ROUTER
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.output import print_table
from gateway_plugin.onnx_session import open_session
from gateway_plugin.routing.decision import RouteQuery
from gateway_plugin.routing.router import Router
from trainers.ecc.folds import prompts_of
from trainers.ecc.training import train_router
from trainers.readers import read_evidence

MINILM = "Xenova/all-MiniLM-L6-v2"
WARM_UP, TIMED, BLOCK = 300, 500, 50


def minilm() -> Callable[[str], object]:
    session = open_session(Path(hf_hub_download(MINILM, "onnx/model_quantized.onnx")))
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def embed(text: str) -> object:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return session.run(None, inputs)[0].mean(axis=1)

    return embed


def microseconds(call: Callable[[str], object], prompts: list[str]) -> list[float]:
    times = []
    for text in prompts:
        start = time.thread_time()
        call(text)
        times.append(1e6 * (time.thread_time() - start))
    return times


def decisions(data: Path, store: Store) -> None:
    """By CPU time, and the first time that the router sees each prompt."""
    embed, rows = minilm(), []
    for name in ("llmrouter", "alpacaeval2", "mmlu_pro"):
        router = store.load(ROUTER, Router.load)

        def decide(text: str, router: Router = router) -> object:
            return router.route(RouteQuery((text,)))

        prompts = sorted(set(prompts_of(read_evidence([data / "routing" / f"{name}.jsonl.gz"]))))
        np.random.default_rng(0).shuffle(prompts)
        microseconds(decide, prompts[:WARM_UP])
        ours, theirs = [], []
        for start in range(WARM_UP, WARM_UP + TIMED, BLOCK):
            ours += microseconds(decide, prompts[start : start + BLOCK])
            theirs += microseconds(embed, prompts[start : start + BLOCK])
        medians = np.median([ours, theirs, np.divide(theirs, ours)], axis=1)
        rows.append((name, *(f"{median:.0f}" for median in medians)))
    print_table(("prompts", "decision, µs", "MiniLM, µs", "median ratio"), rows)
    long_prompt = " ".join(prompts)[:400_000]
    print(f"A 400 kB prompt: {microseconds(decide, [long_prompt])[0] / 1000:.2f} ms")


def main(data: DataArgument, training: bool = True) -> None:
    with TemporaryDirectory() as folder, threadpool_limits(1):
        store = Store(Path(folder))
        decisions(data, store)
        if training:
            start = time.process_time()
            evidence = read_evidence([data / "routing" / "mmlu_pro.jsonl.gz"])
            train_router(evidence, store)
            seconds, (prompts, models) = time.process_time() - start, evidence.scores.shape
            print(f"Training on {prompts} prompts x {models} models: {seconds:.0f} s of CPU")


if __name__ == "__main__":
    typer.run(main)
