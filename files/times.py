"""Cells as times, in milliseconds since 1970. A time without a zone is in UTC."""

import polars as pl

from fraudscore.files.cells import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.headers import Header
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.values import LAST_TIME_MS, epoch_milliseconds

# Those of fixed width come first: Polars parses them eight times as fast.
_ISO = [
    f"%Y-%m-%d{gap}%H:%M:%S{end}"
    for end in ("Z", "", ".%3fZ", ".%3f", ".%6f", "%.f", "%.f%#z")
    for gap in "T "
]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<first>\d{1,4}|[a-z]{3,9})[-/. ]+(?<second>\d{1,2}|[a-z]{3,9})[-/., ]+(?<third>\d{1,4})"
    r"(?:[t ,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<seconds>[0-5]\d)(?:[.,](?<part>\d+))?)?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<ahead>[01]\d):?(?<ahead_minutes>[0-5]\d)?)?)?$"
)


def read_times(chunk: Chunk, name: str) -> pl.Series:
    """A column as integer milliseconds, with None where it is empty."""
    column = _with_date(chunk, chunk.frame[name])
    if column.dtype in (pl.Datetime, pl.Date):
        cells, times = column, column.dt.epoch("ms")
    elif column.dtype.is_numeric():
        cells = column.cast(pl.Float64).fill_nan(None)
        times = _from_numbers(chunk, cells)
    else:
        cells = as_text(column)
        times = _from_text(chunk, cells)
    chunk.reject(times.is_null() & cells.is_not_null(), "is not a time, such as 2026-03-01T12:00:00Z")
    outside = ~times.is_between(0, LAST_TIME_MS).fill_null(True)
    chunk.reject(outside, "is before 1970 or after 9999")
    return times.set(outside, None) if outside.any() else times


def _with_date(chunk: Chunk, column: pl.Series) -> pl.Series:
    """Join a column of clock times to the column `date` beside it."""
    date = Header(chunk.frame.columns).find("date")
    if date in (None, column.name) or column.dtype not in (pl.String, pl.Time):
        return column
    clock = as_text(column)
    if not clock.drop_nulls().head(1).str.contains(r"^\d\d?:\d\d").any():
        return column
    days = as_text(chunk.frame[date]).str.replace(r"[ T]00:00:00[.0]*$", "")
    return (days + " " + clock).alias(column.name)


def _from_numbers(chunk: Chunk, numbers: pl.Series) -> pl.Series:
    if numbers.count():
        if numbers.is_between(30_000, 60_000).all() and (numbers.count() > 20 or (numbers % 1 != 0).any()):
            raise FraudscoreError(
                f"{chunk.origin.name}: column {numbers.name!r} seems to hold a spreadsheet's day numbers, "
                "such as 46082.5; format it as dates and save it again"
            )
        for scale, layout in ((1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S")):
            if numbers.is_between(19_900_101 * scale, 21_000_101 * scale).all():
                packed = _strptime(as_text(numbers), layout)
                if packed.count() >= 0.9 * numbers.count():
                    return packed
    return pl.Series(numbers.name, epoch_milliseconds(numbers.to_numpy())).cast(pl.Int64, strict=False)


def _strptime(text: pl.Series, layout: str) -> pl.Series:
    return text.str.to_datetime(layout, time_unit="ms", strict=False, cache=False).dt.epoch("ms")


def _from_text(chunk: Chunk, text: pl.Series) -> pl.Series:
    """Parse by the ISO layout of the first cells, which is fast, and then whatever that leaves."""
    top = text.head(1000).drop_nulls().head(50)
    fitting = (layout for layout in _ISO if _strptime(top, layout).count() > 0.9 * len(top))
    if layout := next(fitting, None):
        # To Polars, 14-03-26 is in the year 14.
        times = _strptime(text, layout).set(text.str.slice(4, 1).ne_missing("-"), None)
    else:
        times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True).alias(text.name)
    for parse in (_from_digits, _from_writing):
        rows = (times.is_null() & text.is_not_null()).arg_true()
        if len(rows):
            times.scatter(rows, parse(chunk, text.gather(rows)))
    return times


def _from_digits(chunk: Chunk, text: pl.Series) -> pl.Series:
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
    # A spreadsheet shows epoch milliseconds as 1.77237E+12, and saves only what it shows.
    return _from_numbers(chunk, numbers.set(text.str.contains(r"^\d[.,]\d{1,5}E\+"), None))


def _from_writing(chunk: Chunk, text: pl.Series) -> pl.Series:
    parts = text.str.normalize("NFKC").str.to_lowercase().str.extract_groups(_WRITTEN).struct.unnest()
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
    year_first = first.str.contains(r"^\d{4}$")
    day_first = second.str.contains("[a-z]")
    if _is_day_first(chunk, text, parts):
        day_first |= first.str.contains(r"^\d")
    year = (
        pl.when(year_first).then(first).when(third.str.len_bytes() == 2).then("20" + third).otherwise(third)
    )
    month = pl.when(year_first | day_first).then(second).otherwise(first).str.head(3)
    month = month.replace(_MONTHS, [str(number) for number in range(1, 13)])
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


def _is_day_first(chunk: Chunk, text: pl.Series, parts: pl.DataFrame) -> bool:
    """Whether 01/02/2026 is in February: as the user says, or as the column's other dates show."""
    origin = chunk.origin
    known = origin.day_first.get(text.name, origin.spelling.day_first)
    if known is not None:
        return known
    first, second = (parts[name].cast(pl.Int64, strict=False) for name in ("first", "second"))
    numeric = (first <= 31) & (second <= 31)
    days, months = (numeric & (first > 12)).sum(), (numeric & (second > 12)).sum()
    doubtful = (numeric & (first != second)).arg_true()
    if bool(days) != bool(months):
        origin.day_first[text.name] = bool(days)
    elif len(doubtful):
        cell = text[doubtful[0]]
        row = as_text(_with_date(chunk, chunk.frame[text.name])).index_of(cell) or 0
        raise FraudscoreError(
            f"{chunk.place(row)}: in column {text.name!r}, does {cell!r} start with the day or the month? "
            "Pass --dates day-first or --dates month-first"
        )
    return bool(days)
