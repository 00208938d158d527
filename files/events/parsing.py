"""The fourth step: a planned chunk as events. `read_role` says what the cells of each role mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fraudscore.files.cells.numbers import read_numbers, try_numbers
from fraudscore.files.cells.readings import as_iso, read_cards, read_moments, read_signed
from fraudscore.files.cells.text import coded, read_keys, read_labels, read_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.entities import read_entities
from fraudscore.files.columns.plan import COORDINATES, Plan
from fraudscore.files.events.parts import Part
from fraudscore.model.arrays import Floats, Keys
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Cause, Events, Problem, Spend, Transactions, fingerprints
from fraudscore.model.events.fields import ANYWHERE
from fraudscore.model.events.readings.reading import Reading
from fraudscore.model.events.values import MAX_ID_CHARACTERS
from fraudscore.model.features.columns import Columns

_WHOLE = r"^(0|-?[1-9]\d{0,14})$"


def read_role(chunk: Chunk, plan: Plan, role: str) -> pl.Series:
    """Keys, milliseconds, labels, numbers or text, with None where a cell is empty."""
    name = plan.roles.get(role, role)
    match role:
        case "location" if plan.needs.is_off(role):
            return pl.repeat(ANYWHERE, len(chunk), eager=True).alias(name)
        case "id" | "location":
            return read_keys(chunk, name)
        case "card":
            return read_cards(chunk, plan.reading(role))
        case "time" | "label_time":
            return read_moments(chunk, plan.reading(role))[0]
        case "amount" if role in plan.readings:
            return read_signed(chunk, plan.reading(role), "currency" in plan.roles)
        case "label":
            return read_labels(chunk, name)
        case "currency":
            return read_text(chunk, name)
    return read_numbers(chunk, name, "currency" in plan.roles)


def read_required(chunk: Chunk, plan: Plan, role: str) -> pl.Series:
    """A role that every row must have, with a placeholder in each bad row."""
    return _required(chunk, read_role(chunk, plan, role))


def _required(chunk: Chunk, column: pl.Series) -> pl.Series:
    chunk.reject(column.is_null(), "is empty")
    if column.dtype != pl.String:
        return column.fill_null(0)
    chunk.reject(column.str.len_chars() > MAX_ID_CHARACTERS, f"has more than {MAX_ID_CHARACTERS} characters")
    return column.fill_null("")


def parse_events(part: Part) -> Events:
    """The part's events, not yet checked."""
    chunk, plan, needs = part.chunk, part.plan, part.plan.needs
    if part.events and needs.decoder:
        return needs.decoder.decode(part.events)
    events = Events(
        ids=read_ids(part),
        currencies=coded(read_role(chunk, plan, "currency")) if "currency" in plan.roles else None,
        extras={
            name: read_field(chunk, plan, plan.extras[name]).to_list()
            if name in plan.extras
            else [None] * len(chunk)
            for name in needs.extras
        },
        entities=read_entities(chunk, needs.columns.entities, plan.features),
        spend=_spend(chunk, plan) if needs.kind.has_spend else None,
        transactions=_transactions(chunk, plan) if needs.kind.keeps_cards else None,
    )
    return with_features(events, chunk, needs.columns, plan.features)


def with_features(events: Events, chunk: Chunk, columns: Columns, found: dict[str, str]) -> Events:
    """The events with these columns' values, and with every problem that the chunk has so far."""
    numbers = _matrix(chunk, list(map(found.get, columns.numeric)), events.currencies is not None)
    texts = {name: coded(read_text(chunk, found.get(name, ""))) for name in columns.categories}
    return with_problems(replace(events, numbers=numbers, texts=texts), chunk)


def with_problems(events: Events, chunk: Chunk) -> Events:
    problems = {row: Problem(Cause.INVALID_FIELD, fault) for row, fault in chunk.problems.items()}
    return replace(events, problems=problems | events.problems)


def read_ids(part: Part) -> Any:
    """A range, an array or a Series. Text becomes integers if a file's first block has only plain ones."""
    chunk, plan, habits = part.chunk, part.plan, part.chunk.origin.habits
    if "id" not in plan.roles:
        return part.numbering
    column = chunk[plan.roles["id"]]
    may_be_whole = not chunk.origin.typed and habits.whole_ids is not False
    if may_be_whole and column.dtype == pl.String and column.str.contains(_WHOLE).all(ignore_nulls=False):
        habits.whole_ids = True
        return column.cast(pl.Int64).to_numpy()
    ids = read_required(chunk, plan, "id")
    if may_be_whole and ids.dtype == pl.String:
        whole = ids.str.contains(_WHOLE)
        if whole.filter(chunk.good()).all():
            habits.whole_ids = True
            return ids.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        if habits.whole_ids:
            return [int(text) if fits else text for text, fits in zip(ids, whole, strict=True)]
        habits.whole_ids = False
    return ids.to_numpy() if ids.dtype.is_integer() and ids.dtype != pl.Int128 else ids


def read_field(chunk: Chunk, plan: Plan, name: str) -> pl.Series:
    """Any column, as the values that an event carries in JSON."""
    column, role = chunk[name], next((role for role, at in plan.roles.items() if at == name), None)
    if role == "amount" and role in plan.readings:
        return read_role(chunk, plan, role)
    if name in plan.numbers:
        return read_numbers(chunk, name, "currency" in plan.roles)
    is_time = role == "label_time" or (role == "time" and "amount" in plan.roles)
    if is_time or column.dtype in (pl.Datetime, pl.Date):
        return as_iso(
            *read_moments(chunk, plan.reading(role) if role and is_time else Reading((name,)))
        ).alias(name)
    if role in ("id", "card", "location"):
        return read_role(chunk, plan, role)
    if role in (None, "time") and name not in plan.categories:
        inner = column.dtype.inner if isinstance(column.dtype, pl.List | pl.Array) else None
        listed = inner is not None and (inner.is_numeric() or inner in (pl.String, pl.Boolean))
        if listed or column.dtype.is_integer() or column.dtype == pl.Boolean:
            return column
        if column.dtype.is_numeric():
            return try_numbers(chunk, name)[0]
        if not chunk.literal:
            return _numbers_or_text(chunk, name)
    return read_text(chunk, name)


def _numbers_or_text(chunk: Chunk, name: str) -> pl.Series:
    """A column of unknown use. As text, its codes keep their zeros, and its numbers can still be read."""
    text = read_text(chunk, name)
    if not text.str.contains(r"\d[,'’ ]\d|\p{Sc}|\d[-)]$" if chunk.origin.typed else r"\d").any():  # noqa: RUF001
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
    return text.zip_with((wrong | coded).fill_null(False), numbers.cast(pl.String).str.strip_suffix(".0"))


def _transactions(chunk: Chunk, plan: Plan) -> Transactions:
    cards = _hashed(read_required(chunk, plan, "card"))
    times, offsets = read_moments(chunk, plan.reading("time"))
    return Transactions(
        cards=cards,
        times=_required(chunk, times).to_numpy(writable=True),
        locations=_hashed(read_required(chunk, plan, "location")),
        amounts=read_required(chunk, plan, "amount").to_numpy(writable=True),
        coordinates=_matrix(chunk, list(map(plan.roles.get, COORDINATES))),
        utc_offsets=offsets,
    )


def _hashed(keys: pl.Series) -> Keys:
    """The keys' fingerprints. Where they repeat, each is hashed once."""
    if keys.to_frame().select(pl.first().approx_n_unique()).item() > len(keys) / 3:
        return fingerprints(keys.to_list())
    distinct = keys.unique()
    hashes = pl.Series(fingerprints(distinct.to_list()))
    return keys.replace_strict(distinct, hashes, return_dtype=pl.UInt64).to_numpy(writable=True)


def _matrix(chunk: Chunk, names: Sequence[str | None], mixed_signs: bool = False) -> Floats:
    """Columns of numbers side by side, with NaN for an empty cell or a column that isn't there."""
    if not any(names):
        return np.full((len(chunk), len(names)), np.nan)
    # Infinities are left to the checks that every event passes.
    columns = (chunk[name or ""] for name in names)
    floats = [
        each if each.dtype == pl.Float64 else read_numbers(chunk, each.name, mixed_signs) for each in columns
    ]
    frame = pl.DataFrame({str(index): column for index, column in enumerate(floats)})
    return frame.to_numpy(order="c", writable=True)


def _spend(chunk: Chunk, plan: Plan) -> Spend:
    spend = Spend.from_dense(read_amounts(chunk, plan))
    if not plan.places or len(plan.places) == len(plan.needs.locations or ()):
        return spend
    return replace(spend, locations=np.array(list(plan.places), np.int32)[spend.locations])


def read_amounts(chunk: Chunk, plan: Plan) -> Floats:
    """A summary's spend, with a column for each location that the table has. An empty cell is 0."""
    if plan.places:
        amounts = _matrix(chunk, list(plan.places.values()), "currency" in plan.roles)
        amounts[np.isnan(amounts)] = 0
        return amounts
    width, lists = len(plan.needs.locations or ()), chunk[plan.needs.amounts]
    if not isinstance(lists.dtype, pl.List | pl.Array) or not lists.dtype.inner.is_numeric():
        raise FraudscoreError(f"{chunk.origin.name}: column {lists.name!r} doesn't hold lists of numbers")
    lists = lists.cast(pl.List(pl.Float64))
    fits = lists.list.len().eq_missing(width)
    chunk.reject(~fits, f"doesn't hold {width} amounts, one for each location")
    every = np.zeros((len(chunk), width))
    every[fits.to_numpy()] = lists.filter(fits).list.to_array(width).to_numpy()
    return every
