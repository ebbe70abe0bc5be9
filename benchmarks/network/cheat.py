"""One node of three gives fluent answers to other questions, behind a real gateway.

python -m benchmarks.network.cheat DATA

Only `sample_rate` is set. The first 200 requests teach, and once they are scored the next 200
are counted.
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from gateway_plugin.fileio.jsonlines import read_objects
from tests.support.gateway import CHEAP, Gateway, model
from tests.support.network import call
from tests.support.node import Node, last_text
from tests.support.processes import wait_for

SETS = ("qa_squad", "qa_evouna", "chat_halueval")


def best_answers(path):
    rows = sorted((row for _, row in read_objects(path)), key=lambda row: row["score"])
    best = {row["query"]: row["output"] for row in rows}
    return dict(random.Random(0).sample(sorted(best.items()), 400))


def measure(answers, folder):
    questions = list(answers)
    others = dict(
        zip(questions, (answers[one] for one in questions[1:] + questions[:1]), strict=True)
    )
    with (
        Node(lambda body: answers[last_text(body)]) as honest,
        Node(lambda body: others[last_text(body)]) as cheat,
    ):
        nodes = model(("a", honest), ("b", honest), ("cheat", cheat))
        with Gateway(folder, {"models": {CHEAP: nodes}, "judging": {"sample_rate": 1}}) as gateway:

            def ask(texts):
                return Counter(gateway.chat(one, CHEAP).headers["x-assay-node"] for one in texts)

            def standings():
                return call(gateway, "ListNodes").standings

            first = ask(questions[:200])
            wait_for(lambda: sum(one.scores for one in standings()) == 200, 600, 0.5)
            reputations = {one.node: round(one.reputation, 1) for one in standings()}
            later = ask(questions[200:])
            payouts = call(gateway, "Settle", epoch=1, budget=1000).settlement.payouts
            gateway.process.kill()
    return {
        "first 200": dict(sorted(first.items())),
        "next 200": dict(sorted(later.items())),
        "reputation": reputations,
        "paid of 1000": {one.node: one.amount for one in payouts},
    }


def main(data):
    for name in SETS:
        with tempfile.TemporaryDirectory() as folder:
            answers = best_answers(data / "judging" / f"{name}.jsonl.gz")
            print(name, measure(answers, Path(folder)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
