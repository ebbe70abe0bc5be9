"""How often reputation wrongs an honest node, and how soon it catches a cheat.

python -m benchmarks.network.quarantine DATA

In a round, every node gets one score, drawn from the same pool. The pools are the serving judge's
scores of real answers, and human right-or-wrong labels, which are the noisiest scores can be.
"""

import random
import sys
from pathlib import Path
from statistics import fmean, median

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.config.network import ReputationConfig
from gateway_plugin.fileio.jsonlines import read_objects
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.verdict import JudgeOptions, Submission
from gateway_plugin.network.reputation.scoreboard import Scoreboard
from gateway_plugin.network.reputation.standing import Score, State

POLICY = ReputationConfig()
SETS = ("qa_evouna", "qa_squad", "chat_justeval")


def rounds_until_quarantine(pools, rounds, lots):
    """By node, for those that are ever quarantined. `pools` has each node's scores."""
    board, caught = Scoreboard(), {}
    for played in range(1, rounds + 1):
        for node, pool in enumerate(pools):
            board.observe(Score("", "", str(node), "judge", lots.choice(pool)), POLICY)
        board.review(POLICY, 1.0)
        for node, standing in board.standings.items():
            if standing.state is State.QUARANTINED:
                caught.setdefault(node, played)
    return caught


def main(data):
    lots, cascade = random.Random(0), Store(None).load(JUDGE, Cascade.load)
    honest, off_topic = [], []
    for name in SETS:
        rows = [row for _, row in read_objects(data / "judging" / f"{name}.jsonl.gz")]
        rows = lots.sample(rows, 60)
        for pool, shift in ((honest, 0), (off_topic, 1)):
            asked = [
                Submission(row["query"], rows[i - shift]["output"]) for i, row in enumerate(rows)
            ]
            pool += [verdict.score for verdict in cascade.judge(asked, JudgeOptions())]
    print(f"judge {cascade.version}: honest {fmean(honest):.1f}, off-topic {fmean(off_topic):.1f}")

    for label, pool in (
        ("the judge's scores", honest),
        ("70% tens, 30% zeros", [10] * 7 + [0] * 3),
    ):
        # Chance is likeliest to strike early, so short runs stand beside the long ones.
        for fleets, size, rounds in ((1, 20, 10_000), (2, 3, 10_000), (200, 3, 50)):
            runs = [rounds_until_quarantine([pool] * size, rounds, lots) for _ in range(fleets)]
            print(
                f"{label}, {fleets} fleets of {size}, {rounds} rounds: "
                f"{sum(map(len, runs))} of {fleets * size} honest nodes ever quarantined"
            )
    runs = [rounds_until_quarantine([off_topic, honest, honest], 60, lots) for _ in range(100)]
    waits = [run.get("0", float("inf")) for run in runs]
    print(f"scores until a cheat is quarantined: median {median(waits)}, most {max(waits)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
