"""Splits text into words, stems, sentences and n-grams, for every part of the judge."""

import re

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(
    r"(?:(?<=[.!?])|(?<=[.!?][\"”')\]]))(?<!\b[A-Z]\.)\s+(?![a-z]{1,3}\.)|\n"
)
_LONGEST_SENTENCE = 320
_STEM_LETTERS = 5

FUNCTION_WORDS = frozenset(
    _WORD.findall(
        """a about after all also an and any are as at be because been before being between both
        but by can could did do does each for from had has have he her here him his how i if in
        into is it its just many may me more most much my no not of on one only or other our out
        over s she should so some such t than that the their them then there these they this
        those through to too under up us very was we were what when where which while who whom
        whose why will with would you your"""
    )
)


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def stems(found: list[str]) -> list[str]:
    """The content words, truncated so that inflections of one word match."""
    return [word[:_STEM_LETTERS] for word in found if word not in FUNCTION_WORDS]


def sentences(text: str) -> list[str]:
    """Sentences and lines. A run-on is broken, so that each piece fits a window."""
    pieces = []
    for sentence in _SENTENCE_END.split(text):
        sentence = " ".join(sentence.split())
        while len(sentence) > _LONGEST_SENTENCE:
            head = sentence[:_LONGEST_SENTENCE]
            half = _LONGEST_SENTENCE // 2
            cut = head.rfind(", ", half) + 1 or head.rfind(" ", half) + 1 or len(head)
            pieces.append(head[:cut].strip())
            sentence = sentence[cut:].lstrip()
        if sentence:
            pieces.append(sentence)
    return pieces


def grams(found: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(found[at:] for at in range(size)), strict=False))
