"""Each trainer and the ledger at n and at 10 n rows: how CPU time and peak memory grow.

    python -m benchmarks.scaling DATA [NAME...]

Every run is a child process on one thread, forked with the libraries already imported. A tiny run
gives the fixed cost of starting, which is subtracted, since it would make any growth look slow.
What is left counts as at least 0.1 s and 1 MB, because less is within the noise.
Work that is in proportion to the rows gives about 10.

The subtraction can overstate growth. The n run partly fits in memory that starting has freed, and
where starting takes seconds, its noise is as large as the n run's work. So the whole runs are shown
too.
"""

import contextlib
import gzip
import io
import multiprocessing
import os
import random
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from threadpoolctl import threadpool_limits

from benchmarks.ratio import short
from gateway_plugin import cli
from gateway_plugin.config.network import ReputationConfig, RewardsConfig
from gateway_plugin.network.ledger import epochs, journal
from gateway_plugin.network.reputation.standing import Score
from gateway_plugin.network.rewards.tallies import Work
from gateway_plugin.storage.sqlite import Sqlite

GROWTH = 10
# Each with its unit and its noise.
RESOURCES = (("CPU time", "s", 0.1), ("memory", "MB", 1.0))
NODES, POSTING = 50, 200
PRELOADED = [
    "trainers.ecc.training",
    "trainers.judges.publishing",
    "trainers.sae.training",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
]


def renamed(line: bytes, number: int) -> bytes:
    """A copy that counts as a new prompt, for a set that has too few.

    A pool's question has its words shuffled too, or it would be dropped as a near-duplicate.
    """
    row = orjson.loads(line)
    if words := row.get("question", "").split():
        row["question"] = " ".join(random.Random(number).sample(words, len(words)))
    changed = {key: f"{row[key]} {number}" for key in ("id", "prompt", "question") if key in row}
    return orjson.dumps(row | changed) + b"\n"


@dataclass(frozen=True)
class Trainer:
    """`arguments` may name the {file} of rows, the {pool} that holds it, and a {tenth} as many."""

    name: str
    tiny: int
    rows: int
    source: str
    arguments: str

    def prepare(self, data: Path, rows: int, folder: Path) -> None:
        opener = gzip.open if self.source.endswith(".gz") else open
        with opener(data / self.source, "rb") as file:
            lines = file.readlines()
        random.Random(0).shuffle(lines)
        lines += [renamed(lines[row % len(lines)], row) for row in range(len(lines), rows)]
        (folder / "pool").mkdir()
        (folder / "pool" / "rows.jsonl").write_bytes(b"".join(lines[:rows]))

    def run(self, rows: int) -> None:
        arguments = self.arguments.format(file="pool/rows.jsonl", pool="pool", tenth=rows // 10)
        said = io.StringIO()
        try:
            with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
                cli.main([*self.name.split(), *arguments.split()])
        except SystemExit as stopped:
            if stopped.code:
                raise RuntimeError(f"{self.name} failed: {said.getvalue()}") from stopped


@dataclass(frozen=True)
class Ledger:
    """Scores for a fixed set of nodes, posted to SQLite in batches, and then settled."""

    name: str
    tiny: int
    rows: int

    def prepare(self, data: Path, rows: int, folder: Path) -> None:
        """The scores are drawn as they are posted."""

    def run(self, rows: int) -> None:
        chance, policy = random.Random(0), ReputationConfig()
        nodes = [f"node-{number % NODES}" for number in range(POSTING)]
        work = [Work("model", node, answers=1) for node in nodes]
        with contextlib.closing(Sqlite(Path("ledger.sqlite3"))) as database:
            for start in range(0, rows, POSTING):
                records = [
                    journal.Record(Score(str(request), "model", node, "v1", chance.uniform(5, 9)))
                    for request, node in enumerate(nodes, start)
                ]
                with database.transaction(write=True) as transaction:
                    journal.post(transaction, work, {}, records, policy, start)
            with database.transaction(write=True) as transaction:
                epochs.settle(transaction, 10**9, RewardsConfig(), None, rows)


CASES = (
    Ledger("ledger", POSTING, 20_000),
    Trainer("leaderboard", 300, 4000, "routing/mmlu_pro.jsonl.gz", "{file}"),
    Trainer("train router", 60, 1500, "routing/llmrouter.jsonl.gz", "{file}"),
    Trainer("train mirt", 200, 6000, "routing/mmlu_pro.jsonl.gz", "{file} --dimensions 2"),
    Trainer("train judge", 40, 1200, "judging/qa_evouna.jsonl.gz", "{file} --epochs 1"),
    Trainer("train sae", 25, 1000, "routing/llmrouter.jsonl.gz", "{file}"),
    Trainer("train sae --concepts 128", 25, 1000, "routing/llmrouter.jsonl.gz", "{file}"),
    Trainer(
        "build-benchmark",
        100,
        10_000,
        "pool/gsm8k.jsonl",
        "arithmetic --pool {pool} --size {tenth} --out set.jsonl",
    ),
)


def usage(case: Trainer | Ledger, rows: int, folder: str) -> tuple[float, float]:
    """Seconds of CPU and peak megabytes. It is called in the child."""
    os.chdir(folder)
    os.environ["ASSAY_HOME"] = folder
    with threadpool_limits(1):
        start = time.process_time()
        case.run(rows)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_child(case: Trainer | Ledger, rows: int, data: Path) -> tuple[float, float]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as child:
        case.prepare(data, rows, Path(folder))
        return child.submit(usage, case, rows, folder).result()


def measure(data: Path, only: Sequence[str] = ()) -> Iterator[str]:
    """The lines of the table."""
    yield "| Command | Rows | Resource | Whole runs | Ratio | Net of starting | Ratio |"
    yield "|---" * 7 + "|"
    for case in (case for case in CASES if not only or case.name in only):
        sizes = (case.rows, GROWTH * case.rows)
        runs = [in_child(case, rows, data) for rows in (case.tiny, *sizes)]
        for (title, unit, noise), fixed, *totals in zip(RESOURCES, *runs, strict=True):
            # The tiny run has a few rows too, whose share is put back.
            net = [
                max((total - fixed) * rows / (rows - case.tiny), noise)
                for total, rows in zip(totals, sizes, strict=True)
            ]
            cells = [f"`{case.name}`", f"{sizes[0]:,} to {sizes[1]:,}", title]
            for small, large in (totals, net):
                cells += [f"{short(small)} to {short(large)} {unit}", f"{large / small:.1f}"]
            yield f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    for line in measure(Path(sys.argv[1]), sys.argv[2:]):
        print(line, flush=True)
