"""What a value means, in an event and in a file alike: keys, numbers, categories and times.

The functions take columns of decoded JSON. A value that doesn't fit rejects its own row alone.
"""

import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Bytes, Floats, Ints, kernel
from fraudscore.model.events.batch import Cause, Id, Problems, pick, reject

MAX_ID_CHARACTERS = 1024
LAST_TIME_MS = 253_402_300_799_999  # the end of the year 9999
EXACT_FLOATS = 2.0**53  # from here on, a float may have lost digits
MISSING_WORDS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none")  # in the place of a number
FIRST_MILLISECOND_EPOCH = 1e11  # as seconds this is the year 5138, and as milliseconds 1973

_Identifier = int | Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_CHARACTERS)]
_Identifiers = list[_Identifier]
_Numbers = list[float | None]
_TRUTHS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_EPOCH, _PLAIN_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_TIMESTAMP_32, _TIMESTAMP_64, _TIMESTAMP_96 = 0xD6, 0xD7, 0xC7
_encode_msgpack = msgspec.msgpack.Encoder().encode


def identifiers(column: list[Any], name: str, problems: Problems) -> list[Id]:
    """Ids, cards or locations: whole numbers, or text without the spaces around it."""
    try:
        column = list(map(str.strip, column))
    except TypeError:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(column, list[int])
        column = [value if type(value) is int else key_of(value) for value in column]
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
    return value.strip() if type(value) is str else value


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
        text = value.strip()
        if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal():
            return text[:-2]
        return _TRUTHS.get(text, text)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else msgspec.json.encode(value).decode()


def folded(text: str) -> str:
    """What categories are compared by: "Web" and "WEB" are one, and so are the two ways to encode "é"."""
    return unicodedata.normalize("NFKC", text).casefold()


def number_milliseconds(numbers: Floats) -> Floats:
    """Times that are written as numbers: a packed date, or else epoch seconds or milliseconds."""
    in_seconds = np.abs(numbers) < FIRST_MILLISECOND_EPOCH
    times = np.where(in_seconds, _whole_milliseconds(np.where(in_seconds, numbers, 0)), np.floor(numbers))
    if not 1e8 <= numbers.min(initial=1e8) <= numbers.max(initial=1e8) < 1970e10:
        rows, dates = packed_dates(numbers)
        times[rows] = dates
    return times


def packed_dates(numbers: Floats) -> tuple[Ints, Ints]:
    """The rows that spell a date of 1970 to 2099, as 20260314 or 20260314150900 does, and their times."""
    stamps = np.where(np.abs(numbers) < 1e8, np.clip(numbers, 0, 1e8) * 1e6, numbers)
    rows = np.flatnonzero((stamps >= 1970e10) & (stamps < 2100e10) & (numbers == np.floor(numbers)))
    if not len(rows):
        return rows, rows
    whole = stamps[rows].astype(np.int64)
    month, day, hour, minute, second = (whole // 100**place % 100 for place in range(4, -1, -1))
    months = ((whole // 10**10 - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    real &= (hour < 24) & (minute < 60) & (second < 60)
    seconds = ((days.astype(np.int64) * 24 + hour) * 60 + minute) * 60 + second
    return rows[real], seconds[real] * 1000


def _whole_milliseconds(seconds: Floats) -> Floats:
    # Rounded to microseconds first, because 0.001 is not exact in binary.
    return np.floor(np.round(seconds * 1e6) / 1e3)


def times(column: list[Any], name: str, problems: Problems) -> Ints:
    """Milliseconds since 1970, from numbers and ISO 8601. A time without a zone is in UTC."""
    parsed = _iso_milliseconds(column) if str in map(type, column) else np.full(len(column), np.nan)
    rest = np.flatnonzero(np.isnan(parsed))
    if len(rest):
        epochs = column if len(rest) == len(column) else pick(column, rest)
        parsed[rest] = number_milliseconds(numbers(epochs, name, {}, Cause.INVALID_AMOUNT))
    wrong = np.flatnonzero(~((parsed >= 0) & (parsed <= LAST_TIME_MS))).tolist()
    reject(
        problems, [row for row in wrong if column[row] is None], Cause.MISSING_FIELD, f"`{name}` is missing"
    )
    detail = f"`{name}` must be ISO 8601, or epoch seconds or milliseconds, from 1970 on"
    reject(problems, wrong, Cause.INVALID_FIELD, detail)
    parsed[wrong] = 0
    return parsed.astype(np.int64)


def _iso_milliseconds(column: list[Any]) -> Floats:
    """NaN for each value that is not ISO 8601."""
    moments: list[Any] = []
    failed = []
    pending = map(datetime.fromisoformat, column)
    while len(moments) < len(column):
        try:
            moments.extend(pending)
        except TypeError, ValueError:
            text = column[len(moments)]
            if type(text) is str and text != text.strip():
                with suppress(ValueError):
                    moments.append(datetime.fromisoformat(text.strip()))
                    continue
            failed.append(len(moments))
            moments.append(_EPOCH)
    parsed = np.empty(len(moments))
    if not _zoned_milliseconds(moments, parsed):
        parsed[:] = [(m - (_EPOCH if m.tzinfo else _PLAIN_EPOCH)) // _MILLISECOND for m in moments]
        # A number means the same in quotes, though some also pass as ISO 8601 without punctuation.
        failed += [
            row
            for row, text in enumerate(column)
            if type(text) is str and "-" not in text and text.strip().replace(".", "").isdigit()
        ]
    parsed[failed] = np.nan
    return parsed


def _zoned_milliseconds(moments: list[datetime], out: Floats) -> bool:
    """False if a time has no zone, or leaves the calendar when it is moved to UTC."""
    try:
        return _read_timestamps(np.frombuffer(_encode_msgpack(moments), np.uint8), out)
    except OverflowError:
        return False


@kernel
def _read_timestamps(packed: Bytes, out: Floats) -> bool:
    """From a MessagePack array of timestamps, which have 4, 8 or 12 bytes after their marker.

    Counting the milliseconds exactly with `timedelta` adds 380 ns to an event, a tenth of its whole cost.
    """
    at = 1 if len(out) < 1 << 4 else 3 if len(out) < 1 << 16 else 5
    for row in range(len(out)):
        marker, number = packed[at], 0
        if marker != _TIMESTAMP_32 and marker != _TIMESTAMP_64 and marker != _TIMESTAMP_96:
            return False
        nanoseconds, at = 0, at + 2
        if marker == _TIMESTAMP_96:
            for index in range(at + 1, at + 5):
                nanoseconds = nanoseconds << 8 | packed[index]
            at += 5
        for _ in range(4 if marker == _TIMESTAMP_32 else 8):
            number, at = number << 8 | packed[at], at + 1
        if marker == _TIMESTAMP_64:
            nanoseconds, number = number >> 34 & (1 << 30) - 1, number & (1 << 34) - 1
        out[row] = number * 1000 + nanoseconds // 1_000_000
    return True
