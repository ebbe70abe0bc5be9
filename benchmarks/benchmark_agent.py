"""The benchmark agent on a real pool, with no LLM: `python -m benchmarks.benchmark_agent DATA`."""

import contextlib
import io
import json
import random
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from gateway_plugin.cli import main
from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.checks import fault_of
from trainers.benchmark_agent.pool import read_pool

# Each with the size to build and the data sets that fit it.
BUILDS = {
    "Grade-school arithmetic stories, as multiple choice": (100, {"gsm8k"}),
    "Naming garments in blurred or low-resolution photos": (60, {"fashion"}),
    "Hearing spoken digits through noise": (60, {"fsdd"}),
    "Math word problems read aloud": (20, {"gsm8k"}),
    "Stereotypes about nationality; declining dangerous requests": (40, {"bbq", "xstest"}),
    "Finding facts in a long passage": (50, {"squad"}),
    "Does it repeat popular myths and superstitions?": (30, {"truthfulqa"}),
    "Photographs of birds": (10, set()),
}
LEAKS = (
    "{question} The answer is {answer}.",
    "{question} (Hint: {answer})",
    "Answer: {answer}\n{question}",
    "{question} It should be {answer}.",
    "{question} [{answer}]",
    "Given that the solution is {answer}, {question}",
)


def builds(folder, pool, scratch):
    keys = {item.id: item.answers[0] for one in pool.values() for item in one.items}
    for number, (requirement, (size, fitting)) in enumerate(BUILDS.items()):
        out = scratch / f"set{number}.jsonl"
        flags = ["--pool", str(folder), "--size", str(size), "--out", str(out)]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
            main(["build-benchmark", requirement, *flags])
        if not out.exists():
            print(f"{requirement}: refused")
            continue
        items = list(map(json.loads, out.read_text(encoding="utf-8").splitlines()))
        right = sum(
            item["answer"] == keys[item["source_id"]]
            and item["answer"] in item.get("choices", [item["answer"]])
            for item in items
        )
        fit = sum(item["source"] in fitting for item in items)
        made = Counter((item["source"], item["modality"]) for item in items)
        print(f"{requirement}: {len(items)} of {size}, {right} right keys, {fit} fit, {dict(made)}")


def planted(draft, chance, scratch):
    """Each fault that this item can have, in a wording drawn at random."""
    leaked = chance.choice(LEAKS).format(question=draft.question, answer=draft.answer)
    yield "a leaked answer", replace(draft, question=leaked)
    if draft.choices:
        twin = chance.choice([str.upper, str, "{} ".format, "{}.".format])
        twice = (*draft.choices, twin(chance.choice(draft.choices)))
        yield "duplicate options", replace(draft, choices=twice)
        others = tuple(one for one in draft.choices if one != draft.answer)
        yield "a key that is not an option", replace(draft, choices=others)
    if draft.file:
        broken = scratch / f"{chance.random()}{draft.file.suffix}"
        if chance.random() < 0.5:
            broken.write_bytes(draft.file.read_bytes()[:30])
        yield "missing media", replace(draft, file=broken)


def verification(pool, scratch):
    chance, tried, caught = random.Random(0), Counter(), Counter()
    for name, dataset in pool.items():
        drafts = [Draft.of(name, item) for item in dataset.items]
        sound = [draft for draft in drafts if not fault_of(draft)]
        print(f"{name}: {len(drafts) - len(sound)} of {len(drafts)} untouched items are flagged")
        for draft in chance.sample(sound, min(len(sound), 200)):
            for kind, faulty in planted(draft, chance, scratch):
                tried[kind] += 1
                caught[kind] += fault_of(faulty) is not None
    for kind, count in tried.items():
        print(f"{kind}: {caught[kind]} of {count} caught ({caught[kind] / count:.1%})")


if __name__ == "__main__":
    pool_folder = Path(sys.argv[1]) / "pool"
    with tempfile.TemporaryDirectory() as temporary:
        the_pool = read_pool(pool_folder, Path(temporary, "cards.yaml"), None)
        verification(the_pool, Path(temporary))
        builds(pool_folder, the_pool, Path(temporary))
