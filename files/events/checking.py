"""The last step: checking the rows that were parsed, and saying what was found."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fraudscore.files.chunks import BadRows, Chunk
from fraudscore.files.events.joining import join_events
from fraudscore.files.events.parsing import with_problems
from fraudscore.files.findings import Finding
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
    """One chunk's unchecked events. `marks` has their `label` and `warm`, and any `label_time` and `time`."""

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
    findings: tuple[Finding, ...] = ()


def check(pieces: list[Piece], inputs: ModelInputs, source: Source, scorer: Scorer | None = None) -> Checked:
    """Stops where the data can't be trusted. It empties `pieces`, so that the rows are held only once."""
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
    rows = Checked(join_events(batches), marks, bad.count)
    return replace(rows, findings=tuple(_findings(rows, None if scorer else inputs.locations, source)))


def require_fit(scorer: Scorer, first: Chunk, events: Events) -> None:
    """Stop if a file's first events show other units or currencies than the model's."""
    if fault := misfit(scorer, events):
        raise FraudscoreError(f"{first.origin.name}: {fault}")


def report(bad: BadRows, chunk: Chunk, events: Events) -> None:
    problems = events.problems.items()
    bad.add(
        chunk,
        {row: each.detail if each.reason == Cause.INVALID_FIELD else str(each) for row, each in problems},
    )


def _findings(rows: Checked, locations: Locations | None, source: Source) -> Iterator[Finding]:
    events = rows.events
    if rows.bad_rows:
        count = f"{rows.bad_rows:,} of {len(events) + rows.bad_rows:,}"
        yield Finding("bad_rows", f"left out {count} rows, which can't be read", warning=True)
    if events.transactions and locations:
        known = pl.Series(fingerprints(locations.ids)).implode()
        unlisted = len(events) - int(pl.Series(events.transactions.locations).is_in(known).sum())
        if unlisted == len(events) and source.locations:
            raise FraudscoreError(f"{source.locations} lists none of the locations in {name_of(source.data)}")
        if unlisted:
            yield Finding(
                "unlisted_locations",
                f"{unlisted:,} rows are at locations that aren't listed, and have no coordinates",
            )
