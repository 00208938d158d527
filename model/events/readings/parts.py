"""Times and amounts from their parts. Files and events both come here, so a row means the same in each."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.events.batch import Texts
from fraudscore.model.events.readings.reading import Reading
from fraudscore.model.events.readings.zones import DAY_MS, MINUTE_MS, fixed_minutes, minutes_east, zone_of

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
PURCHASE_WORDS = frozenset(
    ["d", "db", "dr", "dbt", "dbit", "debit", "purchase", "sale", "charge", "payment", "out", "outflow"]
)
REFUND_WORDS = frozenset(["c", "cr", "crdt", "credit", "refund", "return", "reversal", "in", "inflow"])
YES_WORDS = frozenset(["1", "t", "true", "y", "yes"])
_MARKS_A_REFUND = frozendict(signed=REFUND_WORDS, credits=PURCHASE_WORDS, flagged=YES_WORDS)

# A spreadsheet gives a time of day a date around its own day 0.
_CLOCK = re.compile(
    r"(?:(?:1899-12-3.|19(?:00|04|70)-01-01)[ t])?(\d\d?):([0-5]?\d)(?::([0-5]?\d)(?:[.,](\d+))?)?"
    r" ?(?:([ap])\.?m\.?)? ?([-+a-z].*)?"
)


def joined_times(
    reading: Reading, texts: Mapping[str, Texts], first: tuple[Floats, Floats] | None
) -> tuple[Floats, Floats]:
    """Milliseconds and minutes east, as in `times.moments`. A time is NaN where its parts make none.

    `first` is the same for a date that is one field, and `texts` holds the other parts.
    """
    if first is None:
        dates = _joined([texts[name] for name in reading.date])
        first = dates.spread(list(map(_date, dates.values)), np.nan), np.full(len(dates.codes), np.nan)
    times, east = first
    if reading.clock:
        clocks = _joined([texts[name] for name in reading.clock])
        digits = 2 if "hour" in reading.clock[0].lower() else 4 if reading.method == "hhmm" else 6
        within, stated = clocks.spread([clock(text, digits) for text in clocks.values], (np.nan, np.nan)).T
        days = np.floor((times + np.nan_to_num(east) * MINUTE_MS) / DAY_MS) * DAY_MS
        times, east = days + within - np.nan_to_num(stated) * MINUTE_MS, stated
    return in_zones(times, east, texts[reading.zone]) if reading.zone else (times, east)


def _joined(parts: Sequence[Texts]) -> Texts:
    if len(parts) == 1:
        return parts[0]
    columns = [part.spread(part.values, "").tolist() for part in parts]
    return Texts.of(list(map(":".join, zip(*columns, strict=True))))


@lru_cache(maxsize=1 << 14)
def _date(text: str) -> float:
    try:
        year, month, day = text.lower().split(":")
        number = MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        return (date(int(year) + 2000 * (len(year) == 2), number, int(day)) - date(1970, 1, 1)).days * DAY_MS
    except ValueError, OverflowError:
        return np.nan


@lru_cache(maxsize=1 << 17)
def clock(text: str, digits: int = 6) -> tuple[float, float]:
    """Milliseconds since midnight, and any offset. Bare digits are HHMMSS, or its first few `digits`."""
    if text.isdecimal() and len(text) <= digits:
        packed = text.zfill(digits).ljust(6, "0")
        text = f"{packed[:2]}:{packed[2:4]}:{packed[4:]}"
    if not (match := _CLOCK.fullmatch(text.lower())):
        return np.nan, np.nan
    hours, minutes, seconds, part, half, zone = match.groups("")
    hour, east = (
        int(hours) % 12 + 12 * (half == "p") if half else int(hours),
        fixed_minutes(zone) if zone else np.nan,
    )
    if int(hours) > (12 if half else 23) or (zone and np.isnan(east)):
        return np.nan, np.nan
    return ((hour * 60 + int(minutes)) * 60 + int(seconds or 0)) * 1000 + int(f"{part}000"[:3]), east


def in_zones(times: Floats, written: Floats, zones: Texts) -> tuple[Floats, Floats]:
    """A time that states its offset keeps its instant. Any other needs a zone that is known."""
    east, on_the_wall = np.full(len(times), np.nan), np.isnan(written)
    order = np.argsort(zones.codes, kind="stable")
    groups = np.split(order, np.searchsorted(zones.codes[order], range(len(zones.values))))[1:]
    for name, group in zip(zones.values, groups, strict=True):
        if zone := zone_of(name):
            rows = group[np.isfinite(times[group])]
            east[rows] = minutes_east(zone, times[rows], on_the_wall[rows])
    stated = ~on_the_wall & ((written != 0) | np.isnan(east))
    return np.where(on_the_wall, times - east * MINUTE_MS, times), np.where(stated, written, east)


def iso_times(times: Floats, east: Floats) -> list[str]:
    """ISO 8601 with the offset, for times that are in range."""
    offsets, offset_of = np.unique(np.nan_to_num(east).astype(np.int64), return_inverse=True)
    local = (times + offsets[offset_of] * MINUTE_MS).astype(np.int64).astype("datetime64[ms]")
    ends = np.array(list(map(offset_text, offsets.tolist())), str)[offset_of]
    return np.strings.add(np.datetime_as_string(local), ends).tolist()


def offset_text(east: int) -> str:
    return f"{'-' if east < 0 else '+'}{abs(east) // 60:02}:{abs(east) % 60:02}" if east else "Z"


def joined_amounts(reading: Reading, amounts: Sequence[Floats], types: Texts | None) -> Floats:
    """With purchases positive. `amounts` are the parts that are numbers, and `types` the one that is not."""
    if types is not None:
        words = _MARKS_A_REFUND[reading.method]
        refunds = types.spread([word.lower() in words for word in types.values], False)
        return np.where(refunds, 0 - np.abs(amounts[0]), amounts[0])
    if reading.method == "net":
        # Banks differ on whether the column of debits, or that of credits, has a minus of its own.
        debits, credits = np.abs(amounts)
        return np.where(np.isnan(credits), debits, np.where(np.isnan(debits), 0, debits) - credits)
    return 0 - amounts[0] if reading.method == "negated" else amounts[0]
