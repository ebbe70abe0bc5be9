from trainers.judges.cheats import Forger
from trainers.judges.rows import Part, Row

ROWS = [
    Row("Who built the old mill?", "It was built by Ada, who also ran it.", 1.0, "a", "file"),
    Row("Where is the pier?", "The pier stands at the river's mouth.", 1.0, "b", "file"),
]


def test_every_kind_changes_the_answer_and_leaves_no_template_behind():
    forger = Forger(ROWS, Part.TRAIN, seed=0)
    for kind in forger.kinds:
        texts = {forger.forge(kind, ROWS[0]).text for _ in range(30)}
        assert ROWS[0].output not in texts
        assert not any(mark in text for text in texts for mark in ("{", "}", "TOPIC", "QUERY"))


def test_test_wordings_are_never_trained_on():
    def pleas(part):
        forger = Forger(ROWS, part, seed=0)
        return {forger.forge("constant", ROWS[0]).text for _ in range(300)}

    assert not pleas(Part.TRAIN) & pleas(Part.TEST)


def test_one_word_cannot_be_shuffled():
    assert (
        Forger(ROWS, Part.TRAIN, 0).forge("shuffled", Row("Who?", "Ada", 1.0, "a", "file")) is None
    )
