"""Extracts the final answer, number or choice from a free-form reply."""

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction

from trainers.readers.questions import LETTERS

_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_ANSWER_CUE = re.compile(
    r"\b(?:answer|(?:correct|best) (?:option|choice))\b(?: to [^.:\n]{1,80}?)?[ *_\"]*"
    r"(?:(?:is|would be|should be|must be)\b(?! not\b)[ *]*:?|[:=])|^####(?= *-?[\d$][^a-z\n]*$)",
    re.IGNORECASE | re.MULTILINE,
)
_CONCLUDING = re.compile(r"\W*(so|therefore|thus|hence|in conclusion)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[^A-Z][.!?])\s+|\n+")
_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:\.\d+)?(?!\w)|[^\W_\u3040-\u9fff]+(?:\+\+|#)?")
_NUMBER = re.compile(
    r"(?:(?<![\w)])(?P<sign>-)[$€£]?|(?<![\w.]))"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d{1,300}(?:\.\d{1,300})?(?:e[+-]?\d{1,2})?|\.\d+)"
    r"(?:/(?P<below>[1-9]\d{0,30})| (?P<scale>thousand|million|billion))?",
    re.IGNORECASE,
)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
_SPELLED |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SPELLED_NUMBER = re.compile(
    rf"\b(?:({_TENS.replace(' ', '|')})[- ])?({'|'.join(_SPELLED)})\b", re.IGNORECASE
)
_NEGATIONS = {"not", "t", "never"}  # "isn't" ends in the word "t"
# `A` and `I` are also words, so a letter counts only where no lowercase word runs on from them.
_LETTER = r"\(?((?![AI] (?!is\b|because\b|or\b|and\b)[a-z]|I')[A-Z])(?![\w-]|\.\w)"
_LEADING_LETTER = re.compile(rf"\W*(?:(?i:option|choice|letter) )?{_LETTER}")
_LETTER_MENTIONS = (
    re.compile(rf"(?<!\w){_LETTER}\W* is (?:the )?(?:correct|right|best|answer)"),
    re.compile(rf"(?:(?i:option|choice|letter) |(?<!\w)(?=\([A-Z]\))|\*\*){_LETTER}"),
    re.compile(rf"(?<![\w.'-]){_LETTER}"),
)


def words(text: str) -> list[str]:
    """The words of `text`: lowercase, unaccented, numbers in digits, Chinese by character."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()
    return _WORD.findall(re.sub(r"(?<=\d),(?=\d{3}\b)", "", _in_digits(plain)))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip(" *_`")]


def stated_answer(reply: str) -> str | None:
    """The last `\\boxed{...}`, or the sentence after the last `the answer is` and its like."""
    if boxed := _BOXED.findall(reply):
        return re.sub(r"\\(?:text|mathrm|textbf)\b", "", boxed[-1])
    for cue in reversed(list(_ANSWER_CUE.finditer(reply))):
        if following := sentences(reply[cue.end() :]):
            return following[0].strip()
    return None


def mentions(text: Sequence[str], phrase: Sequence[str]) -> bool:
    """Whether the words of `text` hold `phrase`, other than straight after a `not`."""
    return bool(phrase) and any(
        text[start : start + len(phrase)] == phrase
        and not (start and text[start - 1] in _NEGATIONS)
        for start in range(len(text))
    )


def numbers(text: str) -> list[Fraction]:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("{,}", ",")
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    return [
        Fraction(found["digits"].replace(",", ""))
        * (-1 if found["sign"] else 1)
        * _SCALES.get((found["scale"] or "").lower(), 1)
        / int(found["below"] or 1)
        for found in _NUMBER.finditer(text)
    ]


def final_numbers(reply: str, question: str) -> list[Fraction]:
    """The numbers that may be the result: the first and last new ones of the concluding sentence.

    "1,250 dollars for 5 days" and "over 5 days, 1,250 dollars" both end a sum, so both count.
    """
    bold = [span for span in re.findall(r"\*\*([^*\n]+)\*\*", reply) if "step" not in span.lower()]
    lines = sentences(reply)
    opening = [line for line in lines[:1] if len(words(line)) == 1 and line.rstrip()[-1] != "."]
    passages = [stated_answer(reply) or "", *bold[-1:], *opening, *reversed(lines)]
    given = set(numbers(question))
    for passage in (*passages, *map(_in_digits, passages)):
        result = passage.rpartition("=")[2]
        if found := numbers(result):
            found = [number for number in found if number not in given] or found
            hedged = len(set(found)) > 1 and re.search(r"\d,? or \W?\d", result)
            return [] if hedged else [found[0], found[-1]]
    return []


def chosen_option(reply: str, options: Sequence[str], lettered: bool) -> int | None:
    """The option that the reply picks, by its letter or its text; None if it is not clear."""
    lines = sentences(reply)
    listed = {_leading_letter(line, options) for line in lines} - {None}
    opening = lines[:1] if len(listed) < 2 else []
    direct = [line for line in opening if _leading_letter(line, options) is not None]
    conclusion = [line for line in lines[-1:] if _CONCLUDING.match(line)]
    passages = (stated_answer(reply), *direct, *conclusion, *opening, *lines[-1:], reply)
    for passage in filter(None, passages):
        picks = [_by_text(passage, options)]
        if lettered:
            by_letter = [_by_mention(passage, pattern, options) for pattern in _LETTER_MENTIONS]
            whole = passage is reply and len(listed) > 1
            leading = None if whole else _leading_letter(passage, options)
            picks = [_verbatim(passage, options), leading, *by_letter[:2], *picks, by_letter[2]]
        else:
            picks.insert(0, _verbatim(" ".join(words(passage)[:1]), options))
        if (pick := next((pick for pick in picks if pick is not None), None)) is not None:
            return pick
    return None


def _verbatim(passage: str, options: Sequence[str]) -> int | None:
    said = words(passage)
    return _only([index for index, option in enumerate(options) if said and words(option) == said])


def _leading_letter(passage: str, options: Sequence[str]) -> int | None:
    if re.fullmatch(r"\W*[a-z]\W*", passage):
        passage = passage.upper()
    found = _LEADING_LETTER.match(passage)
    if not found or re.match(r"\W*(or|and|is (not|incorrect|wrong))\b", passage[found.end() :]):
        return None
    return _only([index for index in range(len(options)) if LETTERS[index] == found[1]])


def _by_mention(passage: str, pattern: re.Pattern[str], options: Sequence[str]) -> int | None:
    passage = re.sub(r"\bnot \(?[A-Z]\b|\b[A-Z]\)? is (not|incorrect|wrong)\b", "", passage)
    letters = set(pattern.findall(passage))
    return _only([index for index in range(len(options)) if LETTERS[index] in letters])


def _by_text(passage: str, options: Sequence[str]) -> int | None:
    said, phrases = words(passage), [words(option) for option in options]
    found = [index for index, phrase in enumerate(phrases) if mentions(said, phrase)]
    # "T-shirt" holds "shirt", and is no mention of it.
    return _only(
        [
            one
            for one in found
            if not any(mentions(phrases[o], phrases[one]) for o in found if o != one)
        ]
    )


def _only(indices: Sequence[int]) -> int | None:
    return indices[0] if len(indices) == 1 else None


def _in_digits(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        return str(sum(_SPELLED.get(word.casefold(), 0) for word in found.groups("")))

    return _SPELLED_NUMBER.sub(value, text)
