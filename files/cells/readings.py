"""Cards, times and amounts that a `Reading` makes of one or more columns."""

import numpy as np
import polars as pl

from fraudscore.files.cells.numbers import read_numbers
from fraudscore.files.cells.text import as_text, coded, read_keys
from fraudscore.files.cells.times import in_range, read_times, stated_offsets
from fraudscore.files.chunks import Chunk
from fraudscore.files.names import Header
from fraudscore.model.arrays import Floats
from fraudscore.model.events.readings.parts import iso_times, joined_amounts, joined_times
from fraudscore.model.events.readings.reading import UNITS_MS, Reading
from fraudscore.model.events.times import counted, local_offsets

CLOCK = r"^((1899-12-3.|1900-01-01|1904-01-01)[ T])?\d\d?:\d\d"


def read_cards(chunk: Chunk, reading: Reading) -> pl.Series:
    parts = [read_keys(chunk, name) for name in reading.parts]
    return (
        parts[0]
        if len(parts) == 1
        else pl.select(pl.concat_str(parts, separator="+").alias(str(reading))).to_series()
    )


def read_signed(chunk: Chunk, reading: Reading, mixed_signs: bool) -> pl.Series:
    numbers = [read_numbers(chunk, name, mixed_signs) for name in reading.numbers]
    types = coded(as_text(chunk[reading.type])) if reading.type else None
    amounts = joined_amounts(reading, [part.to_numpy() for part in numbers], types)
    return pl.Series("+".join(reading.numbers), amounts, nan_to_null=True)


def read_moments(chunk: Chunk, reading: Reading) -> tuple[pl.Series, Floats | None]:
    """Milliseconds, with None where the time is empty, and `Transactions.utc_offsets`."""
    first, name = reading.parts[0], "+".join(reading.parts)
    if reading.method in UNITS_MS:
        return _counts(chunk, first, UNITS_MS[reading.method]), None
    if len(reading.parts) == 1:
        return read_times(chunk, first), local_offsets(stated_offsets(chunk, first))
    whole = len(reading.date) == 1
    date = (
        (read_times(chunk, first).cast(pl.Float64).to_numpy(), stated_offsets(chunk, first))
        if whole
        else None
    )
    times, east = joined_times(
        reading, {part: coded(as_text(chunk[part])) for part in reading.parts[whole:]}, date
    )
    wrong = pl.Series(name, np.isnan(times)) & as_text(chunk[first]).is_not_null()
    chunk.reject(
        wrong, "is not a time in a known zone" if reading.zone else "is not a date and a time of day"
    )
    return in_range(chunk, pl.Series(name, times).cast(pl.Int64, strict=False)), local_offsets(east)


def read_times_with_date(chunk: Chunk, name: str) -> pl.Series:
    """For a table without a plan, where times of day may stand beside a column `date`."""
    date = Header(chunk.columns).find("date")
    is_clock = as_text(chunk[name].drop_nulls().head(1)).str.contains(CLOCK).any()
    return read_moments(chunk, Reading((date, name)))[0] if date and is_clock else read_times(chunk, name)


def as_iso(times: pl.Series, east: Floats | None) -> pl.Series:
    """As an event carries them, each with its offset."""
    if east is None:
        return pl.from_epoch(times, "ms").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return pl.Series(iso_times(times.fill_null(0).to_numpy(), east)).set(times.is_null(), None)


def _counts(chunk: Chunk, name: str, unit_ms: int) -> pl.Series:
    """What is no number is an ordinary time, as `send` writes it."""
    cells = chunk[name] if chunk[name].dtype.is_numeric() else as_text(chunk[name])
    counts = cells.cast(pl.Float64, strict=False)
    times = pl.Series(name, counted(counts.to_numpy(), unit_ms).clip(-1, 1e18)).cast(pl.Int64, strict=False)
    if counts.null_count() > cells.null_count():
        times = times.fill_null(read_times(chunk.only([cells.set(counts.is_not_null(), None)]), name))
    return in_range(chunk, times)
