"""The starter's cascade beside always running its top tier's network in transformers at fp32.

    python -m benchmarks.cascade DATA

Both read the same held-out rows, as many from each of four sets, on one thread and by CPU time.
The peer reads each whole pair, cut at 512 tokens, in batches sorted by length.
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
from gateway_plugin.judging.verdict import JudgeOptions, Submission

TOP_TIER = "minilm"
ROWS_OF_A_SET = 120


def measure(data: Path) -> Iterator[Ratio]:
    torch.set_num_threads(1)
    cascade = load_starter(JUDGE, Cascade.load)
    peer = transformers_peer(cascade.fit.tiers[TOP_TIER].backbone)
    ours = theirs = 0.0
    for name in SETS:
        every = held_out(data, name)
        rows = every[:: len(every) // ROWS_OF_A_SET][:ROWS_OF_A_SET]
        pairs = [(row.query, row.output) for row in rows]
        ours += seconds(cascade.judge, [Submission(*pair) for pair in pairs], JudgeOptions())
        theirs += seconds(peer, pairs)
    rates = (len(SETS) * ROWS_OF_A_SET / spent for spent in (ours, theirs))
    yield Ratio("Cascade, rows", "always the top tier, transformers fp32", *rates, "/s", 10)


def main(data: DataArgument) -> None:
    print(HEADER)
    for ratio in measure(data):
        print(ratio.row())


if __name__ == "__main__":
    typer.run(main)
