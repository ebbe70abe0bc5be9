"""An item on its way from the pool to the benchmark."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from trainers.llm import Message, user
from trainers.llm.messages import IMAGE_TYPES
from trainers.readers import Question
from trainers.readers.questions import LETTERS

Modality = Literal["text", "image", "audio"]


@dataclass(frozen=True)
class Draft:
    """An item being built. `spoken` is what `file` reads aloud, and `steps` the tools that ran."""

    dataset: str
    source: Question
    question: str
    answer: str
    context: str
    choices: tuple[str, ...]
    file: Path | None
    spoken: str = ""
    steps: tuple[str, ...] = ()
    key_from_llm: bool = False

    @classmethod
    def of(cls, dataset: str, source: Question) -> Self:
        """A draft of a pool item. A letter key becomes its option's text, since options move."""
        answer = source.answers[0]
        lettered = dict(zip(LETTERS, source.choices, strict=False))
        if answer not in source.choices:
            answer = lettered.get(answer.strip("(). "), answer)
        fields = source.question, answer, source.context, source.choices, source.file
        return cls(dataset, source, *fields)

    @property
    def modality(self) -> Modality:
        if self.file is None:
            return "text"
        return "image" if self.file.suffix.lower() in IMAGE_TYPES else "audio"

    @property
    def accepted(self) -> tuple[str, ...]:
        """Every answer known to be right, the key first."""
        others = () if self.key_from_llm else self.source.answers[1:]
        return tuple(dict.fromkeys((self.answer, *others)))

    def fields(self) -> dict[str, Any]:
        given = {"context": self.context, "question": self.question, "choices": self.choices}
        return {name: value for name, value in given.items() if value} | {"answer": self.answer}

    def as_question(self) -> Question:
        return replace(
            self.source,
            question=self.question,
            answers=self.accepted,
            context=self.context,
            choices=self.choices,
            file=self.file,
            messages=(),
        )

    def message(self, text: str) -> Message:
        """A user's message of `text`, with the item's media."""
        return user(text, *filter(None, [self.file]))
