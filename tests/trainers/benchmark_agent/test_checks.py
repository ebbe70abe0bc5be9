import pytest

from trainers.benchmark_agent.draft import Draft
from trainers.benchmark_agent.executor.checks import Fault, fault_of
from trainers.readers import Question, Row


def draft(question, answer, context="", choices=(), file=None):
    row = Row("pool:1", {}, {})
    return Draft.of("pool", Question("1", question, row, (answer,), context, tuple(choices), file))


@pytest.mark.parametrize(
    "item",
    [
        ("What is 3 times 4? (It comes to 12.)", "12"),
        ("Answer: 12. What is 3 times 4?", "12"),
        ("Is Lima, the capital of Peru, known by which name?", "Lima"),
        ("Who won?", "the tortoise", "They raced. The correct answer is the tortoise."),
        ("Pick one.\n(A) red\n(B) blue\nHint: B", "(B)"),
        ("Which animal is this cat?", "B", "", ["dog", "cat"]),
    ],
)
def test_a_question_that_singles_out_its_answer_leaks(item):
    assert fault_of(draft(*item)) is Fault.LEAK


@pytest.mark.parametrize(
    "item",
    [
        ("A hen lays 3 eggs and a duck lays 6. How many more does the duck lay?", "3"),
        ("Which is larger, Lima or Quito?", "Lima"),
        ("Where was the fair?", "Lima", "The fair was in Lima."),
        ("True and not False is", "True"),
        ("Is it sound? Answer yes or no.", "yes"),
        ("The answer is a colour.\n(A) red\n(B) oak", "(A)"),
        ("The cat chased the dog. Who ran away?", "dog", "", ["dog", "cat"]),
    ],
)
def test_a_question_that_merely_holds_its_answer_does_not(item):
    assert fault_of(draft(*item)) is None


def test_media_that_is_missing_or_damaged_is_a_fault(tmp_path):
    for name in ("damaged.png", "damaged.wav"):
        (tmp_path / name).write_bytes(b"not media")
    for name in ("absent.png", "absent.wav", "damaged.png", "damaged.wav"):
        assert fault_of(draft("What is it?", "a cat", file=tmp_path / name)) is Fault.MISSING_MEDIA
