"""Writes the files on which the starter judge is trained.

python -m benchmarks.judge_rows DATA OUT

Only sets whose licence lets their weights ship are used. The weights spend the CPU where a
network can learn something, and let SummEval, which alone rates all aspects, set a summary's score.
"""

import tomllib
from pathlib import Path

import orjson
import typer

from gateway_plugin.fileio.jsonlines import read_objects

WEIGHTS = {
    "qa_squad": 0.3,
    "qa_evouna": 0.3,
    "qa_gsm8k": 0.12,
    "sum_summeval": 25.0,
    "sum_frank": 0.5,
    "sum_qags": 0.5,
    "sum_realsumm": 0.12,
    "chat_prometheus": 1.0,
}


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, weight in WEIGHTS.items():
        rows = read_objects(data / "judging" / f"{name}.jsonl.gz")
        lines = (orjson.dumps(row | {"weight": weight}) + b"\n" for _, row in rows)
        (out / f"{name}.jsonl").write_bytes(b"".join(lines))
    written = tomllib.loads(Path(__file__).with_name("judge_written.toml").read_text("utf-8"))
    lines = (
        orjson.dumps({"query": query, "output": output, "score": 10, "relative": True}) + b"\n"
        for query, output in written["answers"]
    )
    (out / "written.jsonl").write_bytes(b"".join(lines))


if __name__ == "__main__":
    typer.run(main)
