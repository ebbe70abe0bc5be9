"""How well the score tells right from wrong closed-book answers, given the other systems' answers.

python -m benchmarks.judge_peers DATA [--artifacts DIR]
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from sklearn.metrics import roc_auc_score

from gateway_plugin.artifacts.artifact import JUDGE
from gateway_plugin.artifacts.store import Store
from gateway_plugin.cli.options import ArtifactsOption
from gateway_plugin.cli.output import print_table
from gateway_plugin.judging.cascade import Cascade
from gateway_plugin.judging.verdict import JudgeOptions, Peer, Submission, Verdict
from trainers.judges.rows import Row, Split, of_split, read_judged
from trainers.judges.statistics import bootstrap

DataArgument = Annotated[Path, typer.Argument(envvar="ASSAY_DATA")]


def held_out(data: Path, name: str) -> list[Row]:
    return of_split(read_judged([data / "judging" / f"{name}.jsonl.gz"]), Split.TEST)


def judge_with_peers(cascade: Cascade, rows: Sequence[Row]) -> list[Verdict]:
    rivals: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        rivals[row.query].append(row)
    submissions = [
        Submission(
            row.query,
            row.output,
            peers=tuple(Peer(other.output) for other in rivals[row.query] if other is not row),
        )
        for row in rows
    ]
    return cascade.judge(submissions, JudgeOptions())


def main(data: DataArgument, artifacts: ArtifactsOption = None) -> None:
    rows = held_out(data, "qa_evouna")
    verdicts = judge_with_peers(Store(artifacts).load(JUDGE, Cascade.load), rows)
    right, groups = np.array([row.score > 0.5 for row in rows]), [row.group for row in rows]
    columns = {
        "score": [each.score for each in verdicts],
        "agreement alone": [each.dimensions.get("agreement", 5.0) for each in verdicts],
        "judge alone": [each.dimensions["judge"] for each in verdicts],
        "length alone": [len(row.output) for row in rows],
    }

    def auc(values: np.ndarray) -> object:
        return bootstrap(groups, lambda drawn: float(roc_auc_score(right[drawn], values[drawn])))

    table = [[name, auc(np.array(values))] for name, values in columns.items()]
    print_table([f"{len(rows)} answers", "AUC"], table)


if __name__ == "__main__":
    typer.run(main)
