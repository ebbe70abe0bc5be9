"""The finished benchmark on disk: pool-form lines, with their media beside them."""

from pathlib import Path
from typing import Any

import orjson

from gateway_plugin.fileio.atomic import write_atomically
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.building import BuildResult
from trainers.benchmark_agent.pool import Pool, subset_of
from trainers.benchmark_agent.tools.tool import media_name

Line = dict[str, Any]


def beside(out: Path, ending: str) -> Path:
    """The path of another output of the build, which is named after the benchmark's file."""
    return out.with_name(f"{out.stem}.{ending}")


def write_benchmark(out: Path, built: BuildResult, pool: Pool) -> list[Line]:
    lines: list[Line] = []
    for subtask, drafts in built.items.items():
        for draft in drafts:
            line = {"id": f"{out.stem}-{len(lines) + 1}", "task": subtask}
            lines.append(line | _content(draft, out) | _provenance(draft, pool))
    write_lines(out, lines)
    return lines


def write_lines(path: Path, lines: list[Line]) -> None:
    write_atomically(path, b"".join(orjson.dumps(line) + b"\n" for line in lines))


def _content(draft: Draft, out: Path) -> Line:
    line: Line = {"modality": draft.modality, **draft.fields()}
    if not (draft.choices or draft.key_from_llm):
        line["answers"] = draft.accepted if len(draft.accepted) > 1 else None
        line["incorrect"] = draft.source.row.nested("incorrect")
    if draft.file:
        media, folder = draft.file.read_bytes(), beside(out, "media")
        name = media_name(media, draft.file.suffix)
        write_atomically(folder / name, media)
        line |= {"file": f"{folder.name}/{name}", "transcript": draft.spoken}
    return {name: value for name, value in line.items() if value}


def _provenance(draft: Draft, pool: Pool) -> Line:
    row = draft.source.row
    line = {
        "source": draft.dataset,
        "source_id": draft.source.id,
        "source_subset": subset_of(draft.source),
        "licence": row.text("licence", "license") or pool[draft.dataset].card.licence,
        "key": "model-labelled" if draft.key_from_llm else "source",
        # Its authors ask that this marker travel with their items.
        "canary": row.text("canary"),
    }
    return {name: value for name, value in line.items() if value} | {"steps": draft.steps}
