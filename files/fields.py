"""A table's cells as the values that an event carries in JSON."""

import polars as pl

from fraudscore.files.cells import read_keys, read_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.layout import Layout
from fraudscore.files.numbers import read_numbers, try_numbers
from fraudscore.files.times import read_times
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.kinds import Columns


def read_field(chunk: Chunk, layout: Layout, columns: Columns, name: str) -> pl.Series:
    role = next((role for role, column in layout.roles.items() if column == name), None)
    feature = next((feature for feature, column in layout.features.items() if column == name), None)
    column = chunk.frame[name]
    if role in ("amount", "latitude", "longitude") or feature in columns.numeric:
        return read_numbers(chunk, name, "currency" in layout.roles)
    if (
        role == "label_time"
        or (role == "time" and "amount" in layout.roles)
        or column.dtype in (pl.Datetime, pl.Date)
    ):
        return pl.from_epoch(read_times(chunk, name), "ms").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").alias(name)
    if role in ("id", "card", "location"):
        return read_keys(chunk, name)
    if feature is None and role in (None, "time"):
        inner = column.dtype.inner if isinstance(column.dtype, pl.List | pl.Array) else None
        listed = inner is not None and (inner.is_numeric() or inner in (pl.String, pl.Boolean))
        if listed or column.dtype.is_integer() or column.dtype == pl.Boolean:
            return column
        if column.dtype.is_numeric():
            return try_numbers(chunk, name)[0]
        if not chunk.origin.typed:
            return _numbers_or_text(chunk, name)
    return read_text(chunk, name)


def _numbers_or_text(chunk: Chunk, name: str) -> pl.Series:
    """A column of unknown use. As text, its codes keep their zeros, and its numbers can still be read."""
    text = read_text(chunk, name)
    if not text.str.contains(r"\d").any():
        return text
    try:
        numbers, wrong = try_numbers(chunk, name)
    except FraudscoreError:  # The decimal mark is in doubt, which matters only if a model reads the column.
        return text
    coded = text.str.contains(r"^(0\d+|\d{16,})$") | numbers.is_infinite()
    if not wrong.any() and not coded.any():
        return numbers
    if wrong.sum() > numbers.count():
        return text
    rewritten = numbers.cast(pl.String).str.strip_suffix(".0")
    return text.zip_with((wrong | coded).fill_null(False), rewritten)
