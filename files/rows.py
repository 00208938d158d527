"""A table's rows as events."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fraudscore.files.cells import read_keys, read_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.fields import read_field
from fraudscore.files.layout import Layout, Plan
from fraudscore.files.numbers import read_numbers
from fraudscore.files.times import read_times
from fraudscore.model.arrays import Floats, Keys
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import (
    Cause,
    Events,
    Problem,
    Problems,
    Spend,
    Texts,
    Transactions,
    fingerprints,
)
from fraudscore.model.events.values import MAX_ID_CHARACTERS, text_of
from fraudscore.model.features.kinds import Columns

_WHOLE = r"^(0|-?[1-9]\d{0,14})$"


def read_events(chunk: Chunk, plan: Plan, numbering: range) -> Events:
    """The chunk's events, not yet checked. `numbering` serves as the ids where there are none."""
    layout = plan.layout(chunk.frame.columns, chunk.origin)
    events = Events(
        ids=read_ids(chunk, layout, numbering),
        currencies=texts_of(read_text(chunk, layout.roles["currency"]))
        if "currency" in layout.roles
        else None,
        extras={
            name: read_field(chunk, layout, plan.columns, layout.extras[name]).to_list()
            if name in layout.extras
            else [None] * len(chunk)
            for name in plan.extras
        },
        spend=_spend(chunk, plan, layout) if plan.kind == "summary" else None,
        transactions=_transactions(chunk, layout) if plan.kind == "transaction" else None,
    )
    return with_features(events, chunk, plan.columns, layout.features)


def with_features(events: Events, chunk: Chunk, columns: Columns, found: dict[str, str]) -> Events:
    """The events with these columns' values, and with every problem that the chunk has so far."""
    empty = Texts(np.full(len(chunk), -1, np.int32), [])
    numbers = _matrix(chunk, [found.get(name) for name in columns.numeric], events.currencies is not None)
    texts = {
        name: texts_of(read_text(chunk, found[name])) if name in found else empty
        for name in columns.categories
    }
    return replace(events, numbers=numbers, texts=texts, problems=problems_of(chunk) | events.problems)


def problems_of(chunk: Chunk) -> Problems:
    return {row: Problem(Cause.INVALID_FIELD, fault) for row, fault in chunk.problems.items()}


def read_ids(chunk: Chunk, layout: Layout, numbering: range) -> Any:
    """A range, an array or a Series. Text becomes integers if a file's first block has only plain ones."""
    if "id" not in layout.roles:
        return numbering
    origin, column = chunk.origin, chunk.frame[layout.roles["id"]]
    may_be_whole = not origin.typed and origin.whole_ids is not False
    if (
        may_be_whole
        and column.dtype == pl.String
        and not column.has_nulls()
        and column.str.contains(_WHOLE).all()
    ):
        origin.whole_ids = True
        return column.cast(pl.Int64).to_numpy()
    ids = read_required_keys(chunk, layout, "id")
    if may_be_whole and ids.dtype == pl.String:
        whole = ids.str.contains(_WHOLE)
        if whole.filter(chunk.good()).all():
            origin.whole_ids = True
            return ids.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        if origin.whole_ids:
            return [int(text) if fits else text for text, fits in zip(ids, whole, strict=True)]
        origin.whole_ids = False
    return ids.to_numpy() if ids.dtype.is_integer() and ids.dtype != pl.Int128 else ids


def read_required_keys(chunk: Chunk, layout: Layout, role: str) -> pl.Series:
    """Ids, cards or locations, with a placeholder in each bad row."""
    keys = read_keys(chunk, _column(chunk, layout, role))
    chunk.reject(keys.is_null(), "is empty")
    if keys.dtype.is_integer():
        return keys.fill_null(0)
    chunk.reject(keys.str.len_chars() > MAX_ID_CHARACTERS, f"has more than {MAX_ID_CHARACTERS} characters")
    return keys.fill_null("")


def _column(chunk: Chunk, layout: Layout, role: str) -> str:
    """A block of JSON documents may lack a field altogether, which makes it an empty column."""
    if role not in layout.roles and role not in chunk.frame.columns:
        chunk.frame.insert_column(chunk.frame.width, pl.Series(role, [None] * len(chunk), pl.String))
    return layout.roles.get(role, role)


def read_required(chunk: Chunk, layout: Layout, role: str) -> pl.Series:
    """A transaction's time in milliseconds, or its amount, with 0 in each bad row."""
    name = _column(chunk, layout, role)
    values = (
        read_times(chunk, name) if role == "time" else read_numbers(chunk, name, "currency" in layout.roles)
    )
    chunk.reject(values.is_null().alias(name), "is empty")
    return values.fill_null(0)


def _transactions(chunk: Chunk, layout: Layout) -> Transactions:
    return Transactions(
        cards=hashed(read_required_keys(chunk, layout, "card")),
        times=read_required(chunk, layout, "time").to_numpy(writable=True),
        locations=hashed(read_required_keys(chunk, layout, "location")),
        amounts=read_required(chunk, layout, "amount").to_numpy(writable=True),
        coordinates=_matrix(chunk, [layout.roles.get("latitude"), layout.roles.get("longitude")]),
    )


def hashed(keys: pl.Series) -> Keys:
    """The keys' fingerprints. Where they repeat, each is hashed once."""
    if keys.to_frame().select(pl.first().approx_n_unique()).item() > len(keys) / 3:
        return fingerprints(keys.to_list())
    distinct = keys.unique()
    hashes = pl.Series(fingerprints(distinct.to_list()))
    return keys.replace_strict(distinct, hashes, return_dtype=pl.UInt64).to_numpy(writable=True)


def texts_of(column: pl.Series) -> Texts:
    """A column of categories, each spelled as the event decoder spells it."""
    written = column.drop_nulls().unique()
    spelled = Texts.of(list(map(text_of, written.to_list())))
    codes = column.replace_strict(written, pl.Series(spelled.codes), default=-1, return_dtype=pl.Int32)
    return Texts(codes.to_numpy(writable=True), spelled.values)


def _matrix(chunk: Chunk, names: Sequence[str | None], mixed_signs: bool = False) -> Floats:
    """Columns of numbers side by side, with NaN for an empty cell or a column that isn't there."""
    if not any(names):
        return np.full((len(chunk), len(names)), np.nan)
    # Filled a column at a time, which is faster in this order and then turned, than across the rows.
    matrix = np.empty((len(chunk), len(names)), order="F")
    for index, name in enumerate(names):
        if name is None:
            matrix[:, index] = np.nan
            continue
        column = chunk.frame.get_column(name)
        # Infinities are left to the checks that every event passes.
        matrix[:, index] = (
            column if column.dtype == pl.Float64 else read_numbers(chunk, name, mixed_signs)
        ).to_numpy()
    return np.ascontiguousarray(matrix)


def _spend(chunk: Chunk, plan: Plan, layout: Layout) -> Spend:
    spend = Spend.from_dense(read_amounts(chunk, plan, layout))
    if not layout.places or len(layout.places) == len(plan.locations or ()):
        return spend
    return replace(spend, locations=np.array(list(layout.places), np.int32)[spend.locations])


def read_amounts(chunk: Chunk, plan: Plan, layout: Layout) -> Floats:
    """A summary's spend, with a column for each location that the table has. An empty cell is 0."""
    if layout.places:
        amounts = _matrix(chunk, list(layout.places.values()), "currency" in layout.roles)
        amounts[np.isnan(amounts)] = 0
        return amounts
    width = len(plan.locations or ())
    lists = chunk.frame[plan.source.fields.get("amounts", "amounts")]
    if not isinstance(lists.dtype, pl.List | pl.Array) or not lists.dtype.inner.is_numeric():
        raise FraudscoreError(f"{chunk.origin.name}: column {lists.name!r} doesn't hold lists of numbers")
    lists = lists.cast(pl.List(pl.Float64))
    fits = lists.list.len().eq_missing(width)
    chunk.reject(~fits, f"doesn't hold {width} amounts, one for each location")
    every = np.zeros((len(chunk), width))
    every[fits.to_numpy()] = lists.filter(fits).list.to_array(width).to_numpy()
    return every
