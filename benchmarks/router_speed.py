"""The time to train the router on one thread: `python -m benchmarks.router_speed DATA`."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from threadpoolctl import threadpool_limits

from benchmarks.router_quality import DataArgument
from gateway_plugin.artifacts.store import Store
from trainers.ecc.training import train_router
from trainers.readers import read_evidence


def main(data: DataArgument) -> None:
    with TemporaryDirectory() as folder, threadpool_limits(1):
        start = time.process_time()
        evidence = read_evidence([data / "routing" / "mmlu_pro.jsonl.gz"])
        train_router(evidence, Store(Path(folder)))
        seconds, (prompts, models) = time.process_time() - start, evidence.scores.shape
        print(f"Training on {prompts} prompts x {models} models: {seconds:.0f} s of CPU")


if __name__ == "__main__":
    typer.run(main)
