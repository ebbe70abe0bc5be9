"""The starter's cascade beside always running its top tier's network: in fp32, and in int8.

    python -m benchmarks.cascade DATA

All read the same held-out rows, as many from each of four sets, on one thread and by CPU time.
The fp32 peer runs in transformers, on whole pairs cut at 512 tokens, in batches sorted by length.
The int8 peer is the cascade's own tier, so that row shows what the early exits alone save.
"""

from collections.abc import Iterator
from pathlib import Path

import torch
import typer

from benchmarks.judge_peers import DataArgument, held_out
from benchmarks.judge_speed import SETS, seconds, transformers_peer
from benchmarks.ratio import HEADER, Ratio
from benchmarks.starter import load_starter
from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.tiers import OnnxTier
from gateway_plugin.judging.verdict import JudgeOptions, Submission

TOP_TIER = "minilm"
ROWS_OF_A_SET = 120


def measure(data: Path) -> Iterator[Ratio]:
    torch.set_num_threads(1)
    cascade = load_starter(JUDGE, Cascade.load)
    peer = transformers_peer(cascade.fit.tiers[TOP_TIER].backbone)
    tier = load_starter(JUDGE, lambda artifact: OnnxTier(artifact, TOP_TIER))
    ours = in_fp32 = in_int8 = 0.0
    for name in SETS:
        every = held_out(data, name)
        rows = every[:: len(every) // ROWS_OF_A_SET][:ROWS_OF_A_SET]
        pairs = [(row.query, row.output) for row in rows]
        ours += seconds(cascade.judge, [Submission(*pair) for pair in pairs], JudgeOptions())
        in_fp32 += seconds(peer, pairs)
        in_int8 += seconds(tier.read, pairs)
    count = len(SETS) * ROWS_OF_A_SET
    for how, theirs in (("transformers fp32", in_fp32), ("the same int8 network", in_int8)):
        beside = f"always the top tier, {how}"
        yield Ratio("Cascade, rows", beside, count / ours, count / theirs, "/s")


def main(data: DataArgument) -> None:
    print(HEADER)
    for ratio in measure(data):
        print(ratio.row())


if __name__ == "__main__":
    typer.run(main)
