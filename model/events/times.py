"""What a time means, in an event and in a file alike."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Bytes, Floats, Ints, kernel
from fraudscore.model.events import values
from fraudscore.model.events.batch import Cause, Problems, pick, reject
from fraudscore.model.events.values import FIRST_MILLISECOND_EPOCH, LAST_TIME_MS

_MICROSECOND_EPOCHS = 6e14, 5e15  # 1989 to 2128; as milliseconds they would be past the year 9999
_EPOCH, _PLAIN_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_MILLISECOND, _MINUTE = timedelta(milliseconds=1), timedelta(minutes=1)
_TIMESTAMP_32, _TIMESTAMP_64, _TIMESTAMP_96 = 0xD6, 0xD7, 0xC7
_encode_msgpack = msgspec.msgpack.Encoder().encode


def number_milliseconds(numbers: Floats) -> Floats:
    """Times that are written as numbers: a packed date, or else an epoch in the unit that its size shows."""
    in_seconds = np.abs(numbers) < FIRST_MILLISECOND_EPOCH
    times = np.where(in_seconds, counted(np.where(in_seconds, numbers, 0), 1000), np.floor(numbers))
    if not _are_epochs(numbers):
        rows, dates = packed_dates(numbers)
        times[rows] = dates
        for scale in 1, 1000:
            finer = (numbers >= _MICROSECOND_EPOCHS[0] * scale) & (numbers < _MICROSECOND_EPOCHS[1] * scale)
            times[finer] = np.round(numbers[finer] / scale) // 1000
    return times


def _are_epochs(numbers: Floats) -> bool:
    """Whether all are seconds, or all milliseconds, of a size that no packed date has."""
    least, most = numbers.min(initial=np.inf), numbers.max(initial=0)
    return bool((least >= 1e8 and most < 1970e8) or (least >= 2100e8 and most < 1970e10))


def packed_dates(numbers: Floats) -> tuple[Ints, Ints]:
    """The rows that spell a date of 1970 to 2099, as 20260314 or 20260314150900 does, and their times."""
    stamps = np.where(np.abs(numbers) < 1e8, np.clip(numbers, 0, 1e8) * 1e6, numbers)
    # Without its seconds, it would pass for milliseconds in 1976.
    stamps[(stamps >= 1970e8) & (stamps < 2100e8)] *= 100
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


def counted(counts: Floats, unit_ms: int) -> Floats:
    """Milliseconds, from a count of larger units. Those far out of range stay so."""
    # Rounded to microseconds first, because 0.001 is not exact in binary.
    return np.floor(np.round(np.clip(counts, -1e18, 1e18) * (unit_ms * 1e3)) / 1e3)


def event_times(column: list[Any], name: str, problems: Problems) -> tuple[Ints, Floats | None]:
    """Milliseconds since 1970, and `local_offsets`. A time without a zone is in UTC."""
    parsed, east = moments(column)
    wrong = np.flatnonzero(~((parsed >= 0) & (parsed <= LAST_TIME_MS))).tolist()
    reject(
        problems, [row for row in wrong if column[row] is None], Cause.MISSING_FIELD, f"`{name}` is missing"
    )
    detail = f"`{name}` must be ISO 8601, or epoch seconds or milliseconds, from 1970 on"
    reject(problems, wrong, Cause.INVALID_FIELD, detail)
    parsed[wrong] = 0
    return parsed.astype(np.int64), local_offsets(east)


def local_offsets(east: Floats | None) -> Floats | None:
    """NaN for 0 too: programs write +00:00 for UTC wherever the payment was. None if all are NaN."""
    return None if east is None or not (np.abs(east) > 0).any() else np.where(east == 0, np.nan, east)


def moments(column: list[Any]) -> tuple[Floats, Floats | None]:
    """From numbers and ISO 8601: milliseconds, or NaN; and the minutes east that each time states.

    Those are NaN for a date and clock without a zone, and 0 for an epoch. None stands for 0 throughout.
    """
    parsed, east = _from_iso(column) if str in map(type, column) else (np.full(len(column), np.nan), None)
    rest = np.flatnonzero(np.isnan(parsed))
    if len(rest):
        epochs = column if len(rest) == len(column) else pick(column, rest)
        numbers = values.numbers(epochs, "", {}, Cause.INVALID_AMOUNT)
        parsed[rest] = number_milliseconds(numbers)
        if (stated := number_offsets(numbers)) is not None or east is not None:
            east = np.zeros(len(column)) if east is None else east
            east[rest] = 0 if stated is None else stated
    return parsed, east


def number_offsets(numbers: Floats) -> Floats | None:
    """As in `moments`. Unlike an epoch, a packed date is on some local clock."""
    if _are_epochs(numbers):
        return None
    east = np.zeros(len(numbers))
    east[packed_dates(numbers)[0]] = np.nan
    return east


def _from_iso(column: list[Any]) -> tuple[Floats, Floats | None]:
    """NaN for each value that is not ISO 8601."""
    moments: list[Any] = []
    failed = []
    pending = map(datetime.fromisoformat, column)
    while len(moments) < len(column):
        try:
            moments.extend(pending)
        except TypeError, ValueError:
            text = column[len(moments)]
            if type(text) is str and text != values.bare(text):
                with suppress(ValueError):
                    moments.append(datetime.fromisoformat(values.bare(text)))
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
            if type(text) is str and "-" not in text and values.bare(text).replace(".", "").isdigit()
        ]
    parsed[failed] = np.nan
    return parsed, _stated_offsets(moments)


def _stated_offsets(moments: list[datetime]) -> Floats | None:
    zones = list(map(attrgetter("tzinfo"), moments))
    if zones.count(UTC) == len(zones):
        return None
    if zones.count(None) == len(zones):
        return np.full(len(zones), np.nan)
    east = {zone: zone.utcoffset(None) // _MINUTE if zone else np.nan for zone in set(zones)}
    return np.fromiter(map(east.__getitem__, zones), np.float64, len(zones))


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
