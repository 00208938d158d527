"""What a value means, in an event and in a file alike: keys, numbers and categories.

The functions take columns of decoded JSON. A value that doesn't fit rejects its own row alone.
"""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.events.batch import Cause, Id, Problems, reject

MAX_ID_CHARACTERS = 1024
LAST_TIME_MS = 253_402_300_799_999  # the end of the year 9999
EXACT_FLOATS = 2.0**53  # from here on, a float may have lost digits
NULLS = ("\\N", "\\\\N", "NULL", "null", "(null)", "<null>", "[NULL]", "<NA>", "<nil>")
"""How databases and data frames export a missing value of any type."""
MISSING_WORDS = ("", "?", "na", "n/a", "#n/a", "nan", "none", "nil", *dict.fromkeys(map(str.lower, NULLS)))
"""What is missing in the place of a number. As text, NA may be Namibia."""
QUOTED = r"""^(?:'([^']*)'|="([^"]*)"|'([0-9]+))$"""
"""What exports put around a value, often to keep a spreadsheet from taking it for a number."""
FIRST_MILLISECOND_EPOCH = 1e11  # as seconds this is the year 5138, and as milliseconds 1973

_Identifier = int | Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_CHARACTERS)]
_Identifiers = list[_Identifier]
_Numbers = list[float | None]
_TRUTHS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_QUOTED = re.compile(QUOTED)
_MARKS = ("'", '"', "\\", "<", "NULL", "null")  # Whatever `bare` changes has one of these.


def identifiers(column: list[Any], name: str, problems: Problems) -> list[Id]:
    """Ids, cards or locations: whole numbers, or text without the spaces around it."""
    try:
        column = list(map(str.strip, column))
    except TypeError:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(column, list[int])
        column = [value if type(value) is int else key_of(value) for value in column]
    else:
        every = "".join(column)
        if any(mark in every for mark in _MARKS):
            column = list(map(bare, column))
    try:
        return msgspec.convert(column, _Identifiers)
    except msgspec.ValidationError:
        suspects = [row for row, value in enumerate(column) if not _is_identifier(value)]
    for row in suspects:
        if column[row] is None or column[row] == "":
            reject(problems, [row], Cause.MISSING_FIELD, f"`{name}` is missing")
        else:
            detail = f"`{name}` must be an integer, or text of at most {MAX_ID_CHARACTERS} characters"
            reject(problems, [row], Cause.INVALID_FIELD, detail)
        column[row] = ""
    return column


def key_of(value: Any) -> Any:
    """Without spaces around it, and 7 for 7.0, as tools that hold ids as floats write it."""
    if type(value) is float and value.is_integer() and abs(value) < EXACT_FLOATS:
        return int(value)
    return bare(value) if type(value) is str else value


@lru_cache(maxsize=1 << 16)
def bare(text: str) -> str:
    """Without the spaces and quotes around it, and empty if it spells null."""
    text = text.strip()
    if quoted := _QUOTED.match(text):
        text = "".join(quoted.groups("")).strip()
    return "" if text in NULLS else text


def _is_identifier(value: Any) -> bool:
    return type(value) is int or (type(value) is str and 0 < len(value) <= MAX_ID_CHARACTERS)


def numbers(column: list[Any], name: str, problems: Problems, cause: Cause = Cause.INVALID_FIELD) -> Floats:
    """From numbers and decimal strings. Null and the `MISSING_WORDS` give NaN."""
    try:
        return np.fromiter(msgspec.convert(column, _Numbers), np.float64, len(column))
    except msgspec.ValidationError:
        # Booleans are flags in a feature, but no amount.
        kinds = (float, int, str) if cause is Cause.INVALID_AMOUNT else (float, int, str, bool)
        parsed = np.array([_number(value, kinds) for value in column], np.float64)
    wrong = np.flatnonzero(np.isinf(parsed))
    reject(problems, wrong, cause, f"`{name}` must be a finite number")
    parsed[wrong] = np.nan
    return parsed


def _number(value: Any, kinds: tuple[type, ...]) -> float:
    """Infinity stands for whatever is no finite number."""
    if value is None:
        return np.nan
    if type(value) is str and value.endswith(("'", '"')):
        value = bare(value)
    try:
        number = float(value) if type(value) in kinds else np.inf
    except ValueError, OverflowError:
        number = np.nan
    if number != number:
        return np.nan if type(value) is str and value.strip().lower() in MISSING_WORDS else np.inf
    # Python alone reads "1_000", and the digits of other scripts.
    return np.inf if type(value) is str and ("_" in value or not value.strip().isascii()) else number


def text_of(value: Any) -> Any:
    """One spelling for a category or a list's member: 7, 7.0 and " 7.0" are "7", and "TRUE" is "true"."""
    if isinstance(value, str):
        text = bare(value)
        if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal():
            return text[:-2]
        return _TRUTHS.get(text, text)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else msgspec.json.encode(value).decode()


def folded(text: str) -> str:
    """What categories are compared by: "Web" and "WEB" are one, and so are the two ways to encode "é"."""
    return unicodedata.normalize("NFKC", bare(text)).casefold()
