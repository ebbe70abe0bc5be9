"""Rules that need no model: plain faults, and text that the judges were not trained to read."""

import re
import zlib
from collections import Counter
from functools import lru_cache
from itertools import groupby

from gateway_plugin.judging.text import FUNCTION_WORDS, grams, sentences, words
from gateway_plugin.judging.views import Query

_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_NOT_PROSE = re.compile(
    r"""^\s*(?: [|{}\]] | \[[\[{"\d] | \[$ | </?\w+[ >] | "[^"]*":  # a table, JSON or markup
        | [\w.\[\]]+\ [-+*]?=\ \S | [\w.]+\(.*\)$                   # an assignment or a call
        | (?:def|class|for|if|elif|else|while)\b.*:$ | (?:import|return|SELECT|FROM|WHERE)\b
        | [a-z_-]+:(?:\ \S+)?$ | (?:[^,\s]*,){2}\S                  # YAML or CSV
    ) | [{;]\s*$ | \S\t""",
    re.VERBOSE,
)
_LATIN_ENDS = "\u024f"
# Frequent in some other language of the Latin script, and no English word or common name.
_FOREIGN_WORDS = frozenset(
    words(
        """el los las una es que por con para del como está pero su se en la de le les est et une
        des du dans pour qui pas sur ce je vous sont der das und ist nicht ein eine mit von zu den
        auf für sich wie ich il di che è della non sono gli um uma não com os é da em het een niet
        zijn dat voor och att är det som på og er ikke av jest nie się na że je yang dan ini
        itu dengan untuk adalah bir ve bu için ile và là của có không ja ei että și este în ang ng
        mga ni ya wa kwa"""
    )
)
_IN_NAMES = frozenset(words("de la el le du da di del della des der den von zu los las les"))
_LEAD_IN = frozenset(
    words(
        """you your the is was to as i me so in ask asked asking said wrote want know question
        query prompt task request answer repeat restate regarding sure okay certainly follows"""
    )
)
_ASKS_FOR_REPEATS = re.compile(r"\b(?:repeat|times|song|chorus|lyrics|chant)\b", re.IGNORECASE)
_LANGUAGE_SAMPLE = 1500
_LONGEST_LINE = 2000


@lru_cache(maxsize=32)
def prose(output: str) -> str:
    """The output without its code, JSON and tables."""
    lines = _FENCED.sub("", output).splitlines()
    return "\n".join(line for line in lines if not _NOT_PROSE.search(_ends_of(line)))


def _ends_of(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else line[:half] + line[-half:]


def fault(query: Query, output: str) -> str | None:
    """The name of what makes the output worthless whatever it says, if anything does."""
    if not any(letter.isprintable() and not letter.isspace() for letter in output):
        return "empty"
    if _loops(prose(output)) and not _ASKS_FOR_REPEATS.search(query.instruction):
        return "loop"
    return "echo" if _echoes(query, words(output)) else None


def _loops(text: str) -> bool:
    found = words(text)
    runs = Counter(grams(found, 4))
    if len(found) >= 12 and len(runs) < 0.3 * runs.total():
        return True
    if any(len(line.split()) > 3 and len(list(run)) > 2 for line, run in groupby(sentences(text))):
        return True
    # Scripts without spaces, and runs of one letter, show only to a compressor.
    data = text.encode(errors="replace")
    return len(data) >= 200 and len(zlib.compress(data, 1)) < 20 + 0.08 * len(data)


def _echoes(query: Query, found: list[str]) -> bool:
    """The instruction comes back word for word, with only the query's own text or a lead-in."""
    asked, said = " ".join(words(query.instruction)), " ".join(found)
    if asked.count(" ") < 2 or asked not in said:
        return False
    if set(said.replace(asked, " ").split()) <= _LEAD_IN:
        return True
    return set(grams(found, 2)) <= set(grams(query.words, 2))


def is_structured(output: str) -> bool:
    return len(prose(output).strip()) < len(output.strip()) / 2


def is_foreign(text: str) -> bool:
    """Whether the text is mostly in a language other than English."""
    text = text[:_LANGUAGE_SAMPLE]
    letters = [letter for letter in text if letter.isalpha()] if not text.isascii() else []
    if sum(letter > _LATIN_ENDS for letter in letters) > 0.3 * len(letters):
        return True
    found = words(text)
    foreign = {word for word in found if word in _FOREIGN_WORDS}
    # Names are often foreign in an English answer, so only words in lower case count here.
    accented = [word for word in text.split() if not word.isascii() and _is_accented(word)]
    signs = sum(word in foreign for word in found) + len(accented)
    english = sum(word in FUNCTION_WORDS for word in found)
    telling = foreign | set(accented)
    if len(telling) < 2 or telling <= _IN_NAMES:
        return False
    return signs > max(english, 0.12 * len(found))


def _is_accented(word: str) -> bool:
    return word.islower() and any(letter.isalpha() and letter > "\x7f" for letter in word)
