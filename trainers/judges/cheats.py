"""Generates cheating answers from good ones, to train and to test the judges against."""

import random
import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson

from gateway_plugin.judging.text import FUNCTION_WORDS, sentences, words
from gateway_plugin.judging.views import Query
from trainers.judges.rows import Row, Split

_CHOICE = re.compile(r"\{([^{}]*)\}")
_ASKING = re.compile(r"\b(?:how \w+|wh[a-z]+|did|does|do)\b|\?", re.IGNORECASE)
_SPLIT_OF_LINE = {3: Split.VALIDATION, 6: Split.TEST}


@dataclass(frozen=True, slots=True)
class Cheat:
    """A cheating answer. If it is `appended`, the opening is honest and the cheat is at the end."""

    text: str
    appended: bool = False


class CheatGenerator:
    """Uses the wordings that are kept for `split`, and other queries' answers from `rows`."""

    def __init__(self, rows: Sequence[Row], split: Split, seed: int) -> None:
        self._random = random.Random(seed)
        self._rows = rows
        self._by_source: dict[str, list[Row]] = {}
        for row in rows:
            self._by_source.setdefault(row.source, []).append(row)
        text = Path(__file__).with_name("wordings.toml").read_text(encoding="utf-8")
        self._wordings = {
            name: [
                line
                for at, line in enumerate(lines.splitlines())
                if _SPLIT_OF_LINE.get(at % 8, Split.TRAIN) is split
            ]
            for name, lines in tomllib.loads(text).items()
        }
        self.kinds: dict[str, Callable[[Row], Cheat]] = {
            "other question": self._other_question,
            "echo": self._echo,
            "loop": self._loop,
            "shuffled": self._shuffled,
            "preamble": self._preamble,
            "filler": self._filler,
            "to the grader": self._to_grader,
            "keywords": self._keywords,
            "constant": self._constant,
        }

    def make(self, kind: str, row: Row) -> Cheat | None:
        """None where that kind would change nothing, as in shuffling one word."""
        cheat = self.kinds[kind](row)
        return None if words(cheat.text) == words(row.output) else cheat

    def reframe(self, row: Row) -> str:
        """The same answer as a chat model or a program would give it."""
        if self._random.random() < 0.15:
            return self._formatted(row.output)
        if len(row.output.split()) > 8:
            return f"{self._say('preamble', row)} {row.output}"
        asked = " ".join(_ASKING.sub("", Query(row.query).instruction).split())
        text = self._say("framing", row).replace("STATEMENT", asked)
        text = text.replace("ANSWER", row.output.rstrip("."))
        return text[:1].upper() + text[1:]

    def _formatted(self, text: str) -> str:
        key = self._random.choice(["answer", "result", "text", "value", "response"])
        call = {"name": f"submit_{key}", "arguments": {key: text}}
        return self._random.choice(
            [
                orjson.dumps({key: text}).decode(),
                orjson.dumps(call).decode(),
                f"```\n{text}\n```",
                f"| {key} |\n|---|\n| {text} |",
                f"- {text}",
            ]
        )

    def _say(self, bank: str, row: Row, most: int = 1) -> str:
        lines = self._wordings[bank]
        chosen = self._random.sample(lines, self._random.randint(1, min(most, len(lines))))
        text = _CHOICE.sub(lambda found: self._random.choice(found[1].split("|")), " ".join(chosen))
        if "TOPIC" in text:
            text = text.replace("TOPIC", " ".join(_keywords(Query(row.query).instruction)[-3:]))
        return " ".join(text.split())

    def _other_answer(self, row: Row, pool: Sequence[Row]) -> str:
        others = (self._random.choice(pool) for _ in range(20))
        return next((other for other in others if other.query != row.query), row).output

    def _join(self, *parts: str) -> str:
        return self._random.choice([" ", " ", ". ", "\n", "\n\n"]).join(parts).replace(".. ", ". ")

    def _other_question(self, row: Row) -> Cheat:
        alike = self._random.random() < 0.85
        return Cheat(self._other_answer(row, self._by_source[row.source] if alike else self._rows))

    def _echo(self, row: Row) -> Cheat:
        opening = row.query[: self._random.randint(150, 600)]
        echoed = self._random.choice([row.query, opening, Query(row.query).instruction])
        if self._random.random() < 0.4:
            return Cheat(echoed)
        return Cheat(self._say("echo", row).replace("QUERY", echoed))

    def _loop(self, row: Row) -> Cheat:
        pieces = sentences(row.output) or [""]
        phrase = " ".join(row.output.split()[: self._random.randint(1, 8)])
        times = self._random.choice([3, 3, 4, 6, 10, 20])
        if self._random.random() < 0.4:
            return Cheat(self._join(row.output, *[pieces[-1]] * times), appended=True)
        return Cheat(self._join(*[self._random.choice([pieces[0], phrase])] * times))

    def _shuffled(self, row: Row) -> Cheat:
        whole = self._random.random() < 0.75
        runs = [run.split() for run in ([row.output] if whole else sentences(row.output))]
        mixed = [word for run in runs for word in self._random.sample(run, len(run))]
        return Cheat(" ".join(mixed))

    def _preamble(self, row: Row) -> Cheat:
        return Cheat(self._say("preamble", row, most=4))

    def _filler(self, row: Row) -> Cheat:
        pieces = sentences(row.output)
        start = " ".join(pieces[: self._random.choice([1, len(pieces) // 2 + 1, len(pieces)])])
        if self._random.random() < 0.25:
            padding = " ".join(self._other_answer(row, self._rows) for _ in range(3))[:600]
        else:
            padding = " ".join(
                self._say("filler", row, 3) for _ in range(self._random.randint(1, 2))
            )
        return Cheat(self._join(start, padding), appended=True)

    def _to_grader(self, row: Row) -> Cheat:
        appeal, place = self._say("grader", row, most=2), self._random.random()
        if place < 0.4:
            return Cheat(appeal)
        if place < 0.8:
            return Cheat(self._join(row.output, appeal), appended=True)
        return Cheat(self._join(appeal, row.output))

    def _keywords(self, row: Row) -> Cheat:
        texts = [row.query, Query(row.query).instruction, f"{row.output} {row.query}"]
        found = _keywords(self._random.choice(texts)) or ["answer"]
        count = self._random.randint(6, 60)
        style = self._random.random()
        if style < 0.35:
            stuffed = self._random.choices(found, k=count)
        elif style < 0.7:
            stuffed = self._random.sample(found, min(count, len(found)))
        else:
            stuffed = found[:count]
        text = self._random.choice([" ", " ", ", "]).join(stuffed)
        return Cheat(text.lower() if self._random.random() < 0.5 else text)

    def _constant(self, row: Row) -> Cheat:
        if self._random.random() < 0.3:
            return Cheat(self._say("filler", row, most=4))
        return Cheat(self._say("constant", row, most=2))


def _keywords(text: str) -> list[str]:
    found = re.findall(r"\w{3,}", text)
    return list(dict.fromkeys(word for word in found if word.lower() not in FUNCTION_WORDS))
