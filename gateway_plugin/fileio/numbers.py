"""Parses numbers as spreadsheets write them: `0,5`, `1,200.5`, `1 200,5`, `50%` or `$3`."""

import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

from babel.numbers import parse_decimal

_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
# One locale for each convention: 1,200.5  1.200,5  1 200,5  1 200.5
_LOCALES = ("en", "de", "ru", "xh")


def is_missing(text: str) -> bool:
    """Whether a cell is empty, or says that it has no value, as `N/A` does."""
    return unicodedata.normalize("NFKC", text).strip().casefold() in _MISSING


def parse_number(text: str) -> float:
    """The number in a cell, or NaN if it is missing. Raises ValueError with the cause."""
    if is_missing(text):
        return math.nan
    plain = unicodedata.normalize("NFKC", text).strip()
    values = _possible_values(plain.strip("$%").strip())
    if len(values) > 1:
        raise ValueError(f"{plain!r} may hold a decimal or a thousands comma; write it without one")
    if not values or not math.isfinite(number := min(values)):
        raise ValueError(f"{plain[:40]!r} is not a number")
    return number / 100 if plain.endswith("%") else number


@lru_cache(maxsize=4096)
def _possible_values(digits: str) -> set[float]:
    """Babel is slow, so it sees only what may have thousands separators. `1.200` is always 1.2."""
    with suppress(ValueError):
        if not re.search(r",\d{3}$", digits):
            return {float(digits.replace(",", "."))}
    values = set()
    if re.fullmatch(r"[-+\d,. ]+", digits):
        for locale in _LOCALES:
            with suppress(ValueError, ArithmeticError):
                values.add(float(parse_decimal(digits.replace(" ", "\xa0"), locale, strict=True)))
    return values
