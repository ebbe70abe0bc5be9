import random
from itertools import pairwise

from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.duplicates import DuplicateFilter
from trainers.readers import Question, Row


def near(first, second):
    ours, theirs = (set(pairwise(["", *text.split(), ""])) for text in (first, second))
    return len(ours & theirs) >= 0.7 * len(ours | theirs)


def test_the_index_rejects_what_comparing_every_pair_rejects():
    chance = random.Random(0)

    def reworded(length):
        words = (place if chance.random() > 0.1 else chance.randrange(9) for place in range(length))
        return " ".join(map("w{}".format, words))

    seen, kept = DuplicateFilter(), []
    for _ in range(400):
        texts = reworded(chance.randint(1, 20)), reworded(chance.choice([0, 12]))
        source = Question("1", texts[0], Row("pool:1", {}, {}), ("yes",), texts[1])
        new = not any(all(map(near, texts, other)) for other in kept)
        assert seen.admit(Draft.of("pool", source)) == new
        kept += [texts] * new
    assert 50 < len(kept) < 350
