"""The last step: checking the rows that were parsed, and saying what was found."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudscore.files.checks.repeats import without_repeats
from fraudscore.files.checks.strays import describe_strays, strays, times_of
from fraudscore.files.chunks import BadRows, Chunk
from fraudscore.files.events.joining import ids_as_series, join_events
from fraudscore.files.events.parsing import with_problems
from fraudscore.files.findings import note
from fraudscore.files.source import Source, name_of
from fraudscore.model.decision.fit import misfit
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Cause, Events, fingerprints
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features import checks
from fraudscore.model.features.columns import Columns


@dataclass
class Piece:
    """One chunk's unchecked events.

    `marks` has their `label`, `blocked`, `warm` and `file` (a number), and any `label_time` and `time`.
    """

    events: Events
    marks: pl.DataFrame
    chunk: Chunk
    """Holds only the columns that may yet become features."""


@dataclass(frozen=True)
class ModelInputs:
    """What a model knows of its data. `fields` has each role's name in the training data."""

    columns: Columns
    locations: Locations | None
    money: Money
    fields: dict[str, str]
    minor_units: bool
    optional: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Checked:
    """The good rows, in the input's order."""

    events: Events
    marks: pl.DataFrame
    bad_rows: int


def check(
    pieces: list[Piece], inputs: ModelInputs, source: Source, has_ids: bool, scorer: Scorer | None = None
) -> Checked:
    """Mends what has one right reading, or stops. It empties `pieces`, so that rows are held only once."""
    bad, geographic = BadRows(), bool(inputs.locations and inputs.locations.geographic)
    batches, frames, last = [], [], None
    while pieces:
        piece = pieces.pop(0)
        events = with_problems(piece.events, piece.chunk)
        events = checks.accept(events, inputs.columns, inputs.money, inputs.minor_units, geographic)
        if scorer and last is not (last := piece.chunk.origin):
            require_fit(scorer, piece.chunk, events)
        report(bad, piece.chunk, events)
        batches.append(events.take(np.flatnonzero(events.good)) if events.problems else events)
        frames.append(piece.marks.filter(events.good))
    marks = pl.concat(frames, how="diagonal")
    if marks.height <= bad.count or marks["warm"].all():
        raise FraudscoreError(
            f"{name_of(source.data)}: {bad.count:,} of {marks.height + bad.count:,} rows can't be read"
        )
    if bad.count:
        count = f"{bad.count:,} of {marks.height + bad.count:,}"
        note("bad_rows", f"left out {count} rows, which can't be read", warning=True)
    events, marks = _without_strays(join_events(batches), marks)
    events, marks = without_repeats(events, marks, ids_as_series(events.ids) if has_ids else None)
    if not scorer:
        _check_locations(events, inputs.locations, source)
    return Checked(events, marks, bad.count)


def require_fit(scorer: Scorer, first: Chunk, events: Events) -> None:
    """Stop if a file's first events all lack a field, or show other units or currencies than the model's."""
    if fault := misfit(scorer, events):
        raise FraudscoreError(f"{first.origin.name}: {fault}")


def report(bad: BadRows, chunk: Chunk, events: Events) -> None:
    problems = events.problems.items()
    bad.add(
        chunk,
        {row: each.detail if each.reason == Cause.INVALID_FIELD else str(each) for row, each in problems},
    )


def _without_strays(events: Events, marks: pl.DataFrame) -> tuple[Events, pl.DataFrame]:
    if (times := times_of(events, marks)) is None:
        return events, marks
    stray, warm = np.zeros(len(times), np.bool_), marks["warm"].to_numpy()
    for rows in (warm, ~warm):
        stray[rows] = found = strays(times[rows])
        if found.any():
            note("stray_dates", describe_strays(times[rows], found), warning=True)
    return (events.take(np.flatnonzero(~stray)), marks.filter(~stray)) if stray.any() else (events, marks)


def _check_locations(events: Events, locations: Locations | None, source: Source) -> None:
    if events.transactions and locations:
        known = pl.Series(fingerprints(locations.ids)).implode()
        unlisted = len(events) - int(pl.Series(events.transactions.locations).is_in(known).sum())
        if unlisted == len(events) and source.locations:
            raise FraudscoreError(f"{source.locations} lists none of the locations in {name_of(source.data)}")
        if unlisted:
            note(
                "unlisted_locations",
                f"{unlisted:,} rows are at locations that aren't listed, and have no coordinates",
            )
