"""Finding a time that is in several columns, has its zone in another, or counts from a start of its own."""

import numpy as np
import polars as pl

from fraudscore.files.cells.readings import CLOCK
from fraudscore.files.cells.text import as_text
from fraudscore.files.cells.times import stated_offsets
from fraudscore.files.columns.inference.sample import Sample
from fraudscore.files.columns.personal import personal_name
from fraudscore.files.columns.roles import suspect_name, words_in
from fraudscore.files.names import listed
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.readings.reading import ZONE_NAME, Reading
from fraudscore.model.events.readings.zones import zone_of
from fraudscore.model.events.times import packed_dates
from fraudscore.model.wording import printable

MOST = 0.9
_LONGEST_COUNT = 3e8  # Ten years of seconds. As an epoch it is 1979, before any history of cards.
_PACKED_CLOCK = r"^(\d{1,4}|[01]?\d[0-5]\d[0-5]\d|2[0-3][0-5]\d[0-5]\d)$"
_DATE_ALONE = r"^(\d{8}|[^:T]*\d[-/. ,][^:T]*\d|.*[ T]00:00(:00[.0]*)?)$"
_DATED = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/](\d\d?|[A-Za-z]{3})[-/](\d\d){1,2}|\d\d\.\d\d\.\d{4})([ T]|$)"
_UNITS = frozendict(
    hours={"step", "steps", "timestep", "hour", "hours", "hr", "hrs"},
    days={"day", "days"},
    minutes={"min", "mins", "minute", "minutes"},
    milliseconds={"ms", "millis", "milliseconds"},
    seconds={"dt", "sec", "secs", "second", "seconds"},
)
_ZONE_WORDS = ("zone", "timezone", "tz", "offset")
_BESIDE_ZONE = ("time", "utc", "gmt", "name", "id", "code", "min", "mins", "minutes", "hours", "seconds")
_PLACE_WORDS = ("merchant", "store", "shop", "terminal")


def dated_columns(sample: Sample) -> list[str]:
    """Those that may hold the payment's time, whatever they are called."""

    def holds_dates(name: str) -> bool:
        cells = as_text(sample.table.sample[name].head(100))
        return cells.str.contains(_DATED).sum() > MOST * len(cells)

    names = (name for name in sample.header.names if not personal_name(name, is_text=False))
    return [name for name in names if not suspect_name(name) and holds_dates(name)]


def require_finest(sample: Sample, reading: Reading) -> None:
    """A `date` may be only the day of a time in another column, and `created_at` that of the account."""
    column = reading.parts[0]
    if reading.clock or {"date", "created", "creation"}.isdisjoint(words_in(column)):
        return
    least = 2 * sample.cells(column).n_unique() + 20
    timed = (name for name in dated_columns(sample.without([column])) if sample.share(name, ":") >= MOST)
    if finer := [name for name in timed if sample.cells(name).n_unique() > least]:
        raise FraudscoreError(
            f"{sample.place}: the time could be in any of the columns {listed([column, *finer])}; "
            f"choose one, as in --field time={printable(finer[0])}"
        )


def clock_with_date(sample: Sample, column: str) -> Reading | None:
    """For a column of times of day, which mean nothing without their date."""
    if not (date := _date(sample.without([column]))):
        return None
    if sample.share(column, CLOCK) >= 0.5:
        return Reading((*date, column))
    # Numbers that only ever rise are likelier to count from some start.
    numbers = _numbers(sample, column)
    if sample.share(column, _PACKED_CLOCK) == 1 and not (
        len(date) == 1 and _counts_up(sample, date[0], numbers)
    ):
        return Reading((*date, column), "hhmm" if numbers.max() < 2400 else "")
    return None


def _counts_up(sample: Sample, date: str, numbers: np.ndarray) -> bool:
    return sample.cells(date).n_unique() > 2 and bool((np.diff(numbers) >= 0).all())


def date_with_clock(sample: Sample, column: str | None) -> Reading | None:
    """For a column of dates, or where there is no column but a year, a month and a day."""
    rest = sample.without([column] if column else [])
    clocks = [name for name in rest.named(("time", "clock"), ["day"]) if sample.share(name, CLOCK) >= MOST]
    if not clocks and (hour := rest.only("hour")) and sample.share(hour, r"^([01]?\d|2[0-3])$") >= MOST:
        minute = rest.only("minute", "min")
        clocks = [hour, *filter(None, [minute, minute and rest.only("second", "sec")])]
    elif len(clocks) > 1:
        return None
    if column:
        return Reading((column, *clocks)) if clocks and sample.share(column, _DATE_ALONE) == 1 else None
    date = _date(rest)
    return Reading((*date, *clocks)) if date and len(date) + len(clocks) > 1 else None


def _date(sample: Sample) -> tuple[str, ...]:
    names = sample.named(("date", "dt", "day", "ds"))
    for name in sorted(names, key=lambda name: "date" not in words_in(name)):
        if sample.share(name, r"^\d{8}$|\w[-/. ]+\w+[-/., ]+\d") >= 0.5:
            return (name,)
    parts = sample.only("year", "yr"), sample.only("month", "mon"), sample.only("day")
    return tuple(filter(None, parts)) if all(parts) else ()


def _numbers(sample: Sample, column: str) -> np.ndarray:
    return sample.cells(column).cast(pl.Float64, strict=False).drop_nulls().to_numpy()


def count_from_start(sample: Sample, column: str) -> Reading | None:
    """For numbers too small to be epochs. The name gives their unit, which is otherwise the second."""
    numbers = _numbers(sample, column)
    if not len(numbers) or len(numbers) < MOST * sample.cells(column).count():
        return None
    if np.quantile(numbers, MOST) >= _LONGEST_COUNT or len(packed_dates(numbers)[0]) >= MOST * len(numbers):
        return None
    unit = unit_in(column)
    # Without a unit these may be a spreadsheet's days, which are refused when they are read.
    if not unit and 30_000 <= numbers.min() <= numbers.max() <= 60_000:
        return None
    return Reading((column,), unit or "seconds")


def unit_in(name: str) -> str | None:
    return next((unit for unit, words in _UNITS.items() if words.intersection(words_in(name))), None)


def lacks_zone(sample: Sample, reading: Reading) -> bool:
    if reading.clock:
        return sample.share(reading.clock[-1], r"[-+]\d\d:?\d\d$|[A-Z][CST]T?$|Z$") < 0.5
    return len(reading.date) > 1 or bool(np.isnan(stated_offsets(sample.table.sample, reading.date[0])).any())


def with_zone(sample: Sample, reading: Reading) -> Reading | None:
    """A merchant's zone gives the local hour, but doesn't say that a time without a zone is local."""
    rest, words = sample.without(reading.parts), {word for part in reading.parts for word in words_in(part)}
    if not (names := rest.named(_ZONE_WORDS, (*_BESIDE_ZONE, *_PLACE_WORDS))):
        return None
    on_the_wall = lacks_zone(sample, reading)
    if on_the_wall and words & {"utc", "gmt"}:
        return None
    for name in rest.named(_ZONE_WORDS, _BESIDE_ZONE) if on_the_wall and "local" not in words else names:
        cells = sample.cells(name).drop_nulls()
        known = cells.is_in([text for text in cells.unique() if zone_of(text)])
        # A bare `zone` or `offset` may be a delivery zone, or a place in a topic.
        is_sure = not {"time", "timezone", "tz", "utc", "gmt"}.isdisjoint(words_in(name))
        if (
            len(cells)
            and known.sum() >= MOST * len(cells)
            and (is_sure or sample.share(name, r"^\d+$") < 0.5)
        ):
            method = reading.method or ("" if ZONE_NAME.search(name) else "zoned")
            return Reading((*reading.parts, name), method)
        if len(cells) and is_sure and on_the_wall:
            raise FraudscoreError(
                f"{sample.place}: column {name!r} has zones that are unknown or, as IST is, ambiguous. Write "
                f"offsets such as +05:30 or names such as Asia/Kolkata, or pass --ignore {name} to take the "
                "times as UTC"
            )
    return None
