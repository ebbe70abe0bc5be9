from trainers.judges.cheats import CheatGenerator
from trainers.judges.rows import Row, Split

ROWS = [
    Row("Who built the old mill?", "It was built by Ada, who also ran it.", 1.0, "a", "file"),
    Row("Where is the pier?", "The pier stands at the river's mouth.", 1.0, "b", "file"),
]


def test_every_kind_changes_the_answer_and_leaves_no_template_behind():
    generator = CheatGenerator(ROWS, Split.TRAIN, seed=0)
    for kind in generator.kinds:
        texts = {generator.make(kind, ROWS[0]).text for _ in range(30)}
        assert ROWS[0].output not in texts
        assert not any(mark in text for text in texts for mark in ("{", "}", "TOPIC", "QUERY"))


def test_test_wordings_are_never_trained_on():
    def wordings(split):
        generator = CheatGenerator(ROWS, split, seed=0)
        return {generator.make("constant", ROWS[0]).text for _ in range(300)}

    assert not wordings(Split.TRAIN) & wordings(Split.TEST)


def test_one_word_cannot_be_shuffled():
    assert (
        CheatGenerator(ROWS, Split.TRAIN, 0).make("shuffled", Row("Who?", "Ada", 1.0, "a", "file"))
        is None
    )
