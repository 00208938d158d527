"""Cells as times, in milliseconds since 1970. A time without a zone is in UTC."""

import numpy as np
import polars as pl

from fraudscore.files.cells.text import as_text, coded
from fraudscore.files.chunks import Chunk
from fraudscore.model.arrays import Floats
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.readings.parts import MONTHS, in_zones
from fraudscore.model.events.readings.zones import fixed_minutes
from fraudscore.model.events.times import moments, number_milliseconds, number_offsets
from fraudscore.model.events.values import LAST_TIME_MS

# Those of fixed width come first: Polars parses them eight times as fast.
_ISO = [
    f"%Y-%m-%d{gap}%H:%M:%S{end}"
    for end in ("Z", "", ".%3fZ", ".%3f", ".%6f", "%.f", "%.f%#z")
    for gap in "T "
]
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<first>\d{1,4}|[a-z]{3,9})[-/. ]+(?<second>\d{1,2}|[a-z]{3,9})[-/., ]+(?<third>\d{1,4})"
    r"(?:[t ,]+(?<hour>[01]?\d|2[0-3])[:.](?<minute>[0-5]\d)(?:[:.](?<seconds>[0-5]\d)(?:[.,](?<part>\d+))?)?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<ahead>[01]\d):?(?<ahead_minutes>[0-5]\d)?)?)?$"
)
_ZONE = r"(?i)(?:[T ]\d\d?[:.]?\d\d[\d:.,]*|T\d\d) ?(?:[ap]m)? ?([a-z]*[-+][\d:]+|[a-z]+)$"
_NAMED_ZONE = r" ([A-Z]{3,4}|[A-Z][A-Za-z]+/[\w/+-]+)$"
_DAY_AND_MONTH = r"^[\s'=\x22]*(?:[A-Za-z]+,? )?(?<first>[0-3]?\d)[-/. ]+(?<second>[0-3]?\d)[-/., ]+\d"


def read_times(chunk: Chunk, name: str) -> pl.Series:
    """A column as integer milliseconds, with None where it is empty."""
    column = chunk[name]
    if column.dtype in (pl.Datetime, pl.Date):
        cells, times = column, column.dt.epoch("ms")
    elif column.dtype.is_numeric():
        cells = column.cast(pl.Float64).fill_nan(None)
        times = _from_numbers(chunk, cells)
    else:
        cells = as_text(column)
        times = _from_text(chunk, cells)
        if times.has_nulls():  # MySQL writes a time that was never set as zeros.
            cells = cells.set(cells.str.starts_with("0000-00-00").fill_null(False), None)
    chunk.reject(times.is_null() & cells.is_not_null(), "is not a time, such as 2026-03-01T12:00:00Z")
    return in_range(chunk, times)


def in_range(chunk: Chunk, times: pl.Series) -> pl.Series:
    outside = ~times.is_between(0, LAST_TIME_MS).fill_null(True)
    chunk.reject(outside, "is before 1970 or after 9999")
    return times.set(outside, None) if outside.any() else times


def stated_offsets(chunk: Chunk, name: str) -> Floats:
    """The minutes east that each time states, as in `moments`: NaN without a zone, and 0 for an epoch."""
    column = chunk[name]
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        east = column.dt.base_utc_offset() + column.dt.dst_offset()
        return east.dt.total_minutes().cast(pl.Float64).to_numpy()
    if column.dtype.is_numeric():
        stated = number_offsets(column.cast(pl.Float64).to_numpy())
        return np.zeros(len(column)) if stated is None else stated
    if column.dtype.is_temporal() or column.dtype == pl.Null:
        return np.full(len(column), np.nan)
    # The usual layouts are told at little cost.
    if column.dtype == pl.String and column.str.ends_with("Z").all():
        return np.zeros(len(column))
    if column.dtype == pl.String and column.str.contains(r"^[\d-]{10}.[\d:.]+$").all():
        return np.full(len(column), np.nan)
    text = as_text(column)
    zones, numbers = coded(text.str.extract(_ZONE)), text.cast(pl.Float64, strict=False).to_numpy()
    east = zones.spread(list(map(fixed_minutes, zones.values)), np.nan)
    if len(rows := text.str.contains(r" [A-Za-z]+/").arg_true().to_numpy()):
        east[rows] = _in_named_zone(chunk, text.gather(rows))[1]
    rows = np.flatnonzero(np.isfinite(numbers))
    east[rows] = 0 if (stated := number_offsets(numbers[rows])) is None else stated
    return east


def _from_numbers(chunk: Chunk, numbers: pl.Series) -> pl.Series:
    count = numbers.count()
    if count and numbers.is_between(30_000, 60_000).all() and (count > 20 or (numbers % 1 != 0).any()):
        raise FraudscoreError(
            f"{chunk.origin.name}: column {numbers.name!r} seems to hold a spreadsheet's day numbers, "
            "such as 46082.5; format it as dates and save it again. If they are seconds, pass "
            "--field time=seconds:NAME"
        )
    return pl.Series(numbers.name, number_milliseconds(numbers.to_numpy())).cast(pl.Int64, strict=False)


def _strptime(text: pl.Series, layout: str) -> pl.Series:
    return text.str.to_datetime(layout, time_unit="ms", strict=False, cache=False).dt.epoch("ms")


def _from_text(chunk: Chunk, text: pl.Series) -> pl.Series:
    """Parse by the ISO layout of the first cells, which is fast, and then whatever that leaves."""
    if chunk.literal:
        return _as_in_events(text)
    top = text.head(1000).drop_nulls().head(50)
    fitting = (layout for layout in _ISO if _strptime(top, layout).count() > 0.9 * len(top))
    if layout := next(fitting, None):
        # To Polars, 14-03-26 is in the year 14.
        times = _strptime(text, layout).set(text.str.slice(4, 1).ne_missing("-"), None)
    else:
        times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True).alias(text.name)
    for parse in (_from_digits, _from_writing, _from_named_zone, _from_other_iso):
        rows = (times.is_null() & text.is_not_null()).arg_true()
        if len(rows):
            times.scatter(rows, parse(chunk, text.gather(rows)))
    return times


def _from_named_zone(chunk: Chunk, text: pl.Series) -> pl.Series:
    return pl.Series(text.name, _in_named_zone(chunk, text)[0]).cast(pl.Int64, strict=False)


def _in_named_zone(chunk: Chunk, text: pl.Series) -> tuple[Floats, Floats]:
    """Milliseconds and minutes east, for times that end in a name such as PST or Europe/Paris."""
    clocks = _from_writing(chunk, text.str.replace(_NAMED_ZONE, "")).cast(pl.Float64).to_numpy()
    return in_zones(clocks, np.full(len(text), np.nan), coded(text.str.extract(_NAMED_ZONE)))


def _from_other_iso(chunk: Chunk, text: pl.Series) -> pl.Series:
    return _as_in_events(text.set(text.cast(pl.Float64, strict=False).is_not_null(), None))


def _as_in_events(text: pl.Series) -> pl.Series:
    return pl.Series(text.name, moments(text.to_list())[0]).cast(pl.Int64, strict=False)


def _from_digits(chunk: Chunk, text: pl.Series) -> pl.Series:
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
    # A spreadsheet shows epoch milliseconds as 1.77237E+12, and saves only what it shows.
    return _from_numbers(chunk, numbers.set(text.str.contains(r"^\d[.,]\d{1,5}E\+"), None))


def _from_writing(chunk: Chunk, text: pl.Series) -> pl.Series:
    if doubt := date_doubt(chunk, text.name):
        raise FraudscoreError(f"{doubt} Pass --dates day-first or --dates month-first")
    parts = text.str.normalize("NFKC").str.to_lowercase().str.extract_groups(_WRITTEN).struct.unnest()
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
    year_first = first.str.contains(r"^\d{4}$")
    day_first = second.str.contains("[a-z]")
    if chunk.origin.habits.day_first.get(text.name, chunk.origin.spelling.day_first):
        day_first |= first.str.contains(r"^\d")
    year = (
        pl.when(year_first).then(first).when(third.str.len_bytes() == 2).then("20" + third).otherwise(third)
    )
    month = pl.when(year_first | day_first).then(second).otherwise(first).str.head(3)
    month = month.replace(MONTHS, [str(number) for number in range(1, 13)])
    day = pl.when(year_first).then(third).when(day_first).then(first).otherwise(second)
    date = pl.when(year.str.len_bytes() == 4).then(pl.concat_str(year, month, day, separator="-"))

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    afternoon = (pl.col("half") == "pm").cast(pl.Int64)
    hour = (number("hour") % 12 + 12 * afternoon).fill_null(number("hour"))
    ahead = (number("ahead") * 60 + number("ahead_minutes")) * pl.when(pl.col("sign") == "-").then(
        -1
    ).otherwise(1)
    part = pl.col("part").str.pad_end(3, "0").str.head(3).cast(pl.Int64).fill_null(0)
    clock = ((hour * 60 + number("minute") - ahead) * 60 + number("seconds")) * 1000 + part
    return parts.select(date.str.to_date("%Y-%m-%d", strict=False).dt.epoch("ms") + clock).to_series()


def date_doubt(chunk: Chunk, name: str) -> str | None:
    """Note whether 01/02/2026 is in February, where the chunk shows it. Gives any question that remains."""
    origin = chunk.origin
    if origin.habits.day_first.get(name, origin.spelling.day_first) is not None:
        return None
    text = chunk[name]
    if text.dtype != pl.String or not text.str.contains(_DAY_AND_MONTH).any():
        return None
    first, second = text.str.extract_groups(_DAY_AND_MONTH).struct.unnest().cast(pl.Int64, strict=False)
    days, months = bool((first > 12).any()), bool((second > 12).any())
    if days != months:
        origin.habits.day_first[name] = days
    elif len(rows := (first != second).arg_true()):
        cell = text[rows[0]].strip()
        return f"{chunk.place(rows[0])}: in column {name!r}, does {cell!r} start with the day or the month?"
    return None
