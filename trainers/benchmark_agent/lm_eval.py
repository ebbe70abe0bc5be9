"""A text benchmark as tasks for EleutherAI's lm-evaluation-harness."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from gateway_plugin.fileio.atomic import write_atomically
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.output import write_lines

# Each doc_to_* is a field's name and never a template, so no item's text is evaluated.
_TASKS: dict[str, dict[str, object]] = {
    "choice": {
        "output_type": "multiple_choice",
        "doc_to_choice": "choices",
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    },
    "open": {
        "output_type": "generate_until",
        "generation_kwargs": {"until": ["\n"], "do_sample": False},
        "filter_list": [
            {
                "name": "trimmed",
                "filter": [{"function": "remove_whitespace"}, {"function": "take_first"}],
            }
        ],
        "metric_list": [{"metric": "exact_match", "ignore_case": True}],
    },
}


def export_tasks(folder: Path, name: str, drafts: Sequence[Draft]) -> str:
    """Write a task for each kind of item that there is, and return the tag that runs them all."""
    tag = re.sub(r"\W", "_", f"assay_{name}")
    for kind, settings in _TASKS.items():
        docs = [_doc(draft) for draft in drafts if bool(draft.choices) == (kind == "choice")]
        if not docs:
            continue
        data = (folder / f"{tag}_{kind}.jsonl").resolve()
        write_lines(data, docs)
        task = {
            "task": data.stem,
            "tag": [tag],
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": str(data)}},
            "test_split": "test",
            "doc_to_text": "text",
            "doc_to_target": "target",
            **settings,
            "metadata": {"version": 1},
        }
        write_atomically(data.with_suffix(".yaml"), yaml.safe_dump(task, sort_keys=False).encode())
    return tag


def _doc(draft: Draft) -> dict[str, object]:
    text = "\n\n".join(filter(None, (draft.context, f"Question: {draft.question}\nAnswer:")))
    if draft.choices:
        return {"text": text, "choices": draft.choices, "target": draft.choices.index(draft.answer)}
    return {"text": text, "target": draft.answer}
