"""What a build did, for the terminal and as a page."""

import base64
import math
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trainers.benchmark_agent.measures import JudgeRatings, ModelResult
from trainers.benchmark_agent.output import Line, beside
from trainers.benchmark_agent.plan import Plan
from trainers.reports.page import write_page

_SAMPLE = 24
_LARGEST_SHOWN_BYTES = 1_000_000


@dataclass(frozen=True)
class Summary:
    """A build's figures. Time and spend are this run's; cached replies cost nothing."""

    mode: str
    size: int
    rejected: dict[str, int]
    seconds_per_item: float
    usd_per_item: float
    quality: JudgeRatings | None
    models: list[ModelResult]


def write_report(out: Path, plan: Plan, summary: Summary, lines: Sequence[Line]) -> Path:
    sample = [
        line | {"media": _inline(out.parent / line["file"]) if "file" in line else ""}
        for line in lines[:: math.ceil(len(lines) / _SAMPLE)]
    ]
    page = beside(out, "report.html")
    write_page(page, Path(__file__).with_suffix(".html"), plan=plan, summary=summary, sample=sample)
    return page


def _inline(file: Path) -> str:
    if file.stat().st_size > _LARGEST_SHOWN_BYTES:
        return ""
    data = base64.b64encode(file.read_bytes()).decode()
    return f"data:{mimetypes.guess_type(file)[0]};base64,{data}"
