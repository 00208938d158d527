"""Reading every row of labelled data into memory, chunk by chunk."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from fraudscore.files import rows
from fraudscore.files.batches import WARM_IDS, Batch, event_texts
from fraudscore.files.cells import UNLABELLED, read_keys, read_labels
from fraudscore.files.chunks import SHOWN_BAD_ROWS, BadRows, Chunk, Documents, Origin
from fraudscore.files.documents import as_chunk
from fraudscore.files.features import FeatureChooser
from fraudscore.files.files import name_of, read_parts
from fraudscore.files.headers import Header
from fraudscore.files.joining import join_events
from fraudscore.files.layout import Layout, Plan
from fraudscore.files.planning import plan_training
from fraudscore.files.source import Input, Source
from fraudscore.files.times import read_times
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.batch import Events
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features import checks
from fraudscore.model.features.decoding import EventDecoder
from fraudscore.model.features.kinds import Columns, SummaryKind
from fraudscore.model.progress import Progress

log = logging.getLogger(__name__)

_FIRST_DATE_MS = 10**11
"""March 1973. A smaller time counts from some start of its own, or is a duration."""


@dataclass
class Piece:
    """One chunk's unchecked events, with the rows' `label` and `warm`, and any `label_time` and `time`."""

    events: Events
    marks: pl.DataFrame
    chunk: Chunk
    """Holds only the columns that may yet become features."""


@dataclass(frozen=True)
class Shape:
    """What a model knows of its data."""

    columns: Columns
    locations: Locations | None
    money: Money
    fields: dict[str, str]
    minor_units: bool

    @classmethod
    def of(cls, scorer: Scorer) -> Self:
        model = scorer.model
        locations = getattr(model.kind, "locations", None)
        return cls(model.kind.columns, locations, model.money, dict(model.fields), scorer.minor_units)


class Gatherer:
    """Without a scorer, the first chunk decides the kind of model."""

    def __init__(self, source: Source, scorer: Scorer | None, extras: Sequence[str]) -> None:
        self.pieces: list[Piece] = []
        self.roles: dict[str, str] = {}
        self.places: list[pl.DataFrame] = []
        """Transactions' locations, with the coordinates on their rows."""
        self._source = source
        self._scorer = scorer
        self._extras = extras
        self._plan = Plan.of(source, scorer, labelled=True) if scorer else None
        self._chooser: FeatureChooser | None = None

    @property
    def plan(self) -> Plan:
        assert self._plan is not None
        return self._plan

    @property
    def chooser(self) -> FeatureChooser:
        self._chooser = self._chooser or FeatureChooser(self.plan.kind, self._source)
        return self._chooser

    def read(self) -> None:
        source, progress = self._source, Progress("reading rows")
        self.pieces = self._pieces([source.data], 0, progress)
        if not self.pieces:
            raise FraudscoreError(f"{name_of(source.data)} has no rows")
        if source.warm and self.plan.kind != "transaction":
            raise UsageError(f"--warm gives cards their history, and a {self.plan.kind} model keeps none")
        self.pieces[:0] = self._pieces(source.warm, WARM_IDS, progress)

    def finish(self, shape: Shape) -> tuple[Events, pl.DataFrame, int]:
        """Check every row. Gives the good rows' events and marks, and a count of the bad ones."""
        bad, geographic = BadRows(SHOWN_BAD_ROWS), bool(shape.locations and shape.locations.geographic)
        batches, frames = [], []
        while self.pieces:
            piece = self.pieces.pop(0)
            events = replace(piece.events, problems=rows.problems_of(piece.chunk) | piece.events.problems)
            events = checks.accept(events, shape.columns, shape.money, shape.minor_units, geographic)
            Batch(events, piece.chunk).report(bad)
            batches.append(events.take(np.flatnonzero(events.good)) if events.problems else events)
            frames.append(piece.marks.filter(events.good))
        marks = pl.concat(frames, how="diagonal")
        count = f"{bad.count:,} of {marks.height + bad.count:,} rows"
        if marks.height <= bad.count or marks["warm"].all():
            raise FraudscoreError(f"{name_of(self._source.data)}: {count} can't be read")
        if bad.count:
            log.warning("left out %s, which can't be read", count)
        return join_events(batches), marks, bad.count

    def _pieces(self, inputs: Sequence[Input], done: int, progress: Progress) -> list[Piece]:
        pieces = []
        for data in inputs:
            for part in filter(len, read_parts(data, self._source.spelling, self._float_columns)):
                pieces.append(self._piece(part, range(done, done + len(part))))
                done += len(part)
                progress.advance(len(part))
        return pieces

    def _planned(self, names: list[str], origin: Origin) -> Plan:
        self._plan = self._plan or plan_training(self._source, names, origin, self._extras)
        return self._plan

    def _float_columns(self, names: list[str], origin: Origin) -> Iterator[str]:
        plan = self._planned(names, origin)
        yield from plan.float_columns(names, origin)
        if self._scorer is None:
            others = Header(plan.layout(names, origin).rest)
            yield from others.without([*self._source.categories, *self._extras]).names

    def _piece(self, part: Chunk | Documents, numbering: range) -> Piece:
        chunk = as_chunk(part) if isinstance(part, Documents) else part
        plan = self._planned(chunk.frame.columns, chunk.origin)
        layout = plan.layout(chunk.frame.columns, chunk.origin)
        decoder = self._decoder(part, layout)
        if (
            decoder
            and isinstance(part, Documents)
            and (values := event_texts(part, decoder.paths, plan, numbering))
        ):
            events = decoder.decode(values)
        else:
            events = rows.read_events(chunk, plan, numbering)
        marks = _marks(chunk, plan, layout).with_columns(warm=numbering.start < 0)
        if numbering.start >= 0:
            dated = plan.kind == "transaction" or chunk.origin.dated
            self.roles = {
                role: name for role, name in layout.roles.items() if dated or role != "time"
            } | self.roles
        if self._scorer or plan.kind == "summary":
            return Piece(events, marks, replace(chunk, frame=pl.DataFrame(height=len(chunk))))
        if events.transactions and {"latitude", "longitude", "location"} <= layout.roles.keys():
            places = pl.DataFrame(events.transactions.coordinates, ["first", "second"], orient="row")
            places.insert_column(0, read_keys(chunk, layout.roles["location"]).cast(pl.String).alias("id"))
            self.places.append(
                places.filter(chunk.good()).drop_nans().unique("id", keep="first", maintain_order=True)
            )
        return Piece(events, marks, self.chooser.set_aside(chunk, layout))

    def _decoder(self, part: Chunk | Documents, layout: Layout) -> EventDecoder | None:
        """JSON is decoded as by a worker where a model says how, and always for a summary's amounts."""
        plan = self.plan
        if self._scorer or not isinstance(part, Documents):
            return self._scorer.decoder if self._scorer else None
        if plan.kind != "summary" or plan.locations is None:
            return None
        kind = SummaryKind(plan.locations, np.zeros(len(plan.locations), np.int64))
        return EventDecoder(kind, [plan.source.fields, layout.roles], plan.extras)


def _marks(chunk: Chunk, plan: Plan, layout: Layout) -> pl.DataFrame:
    roles, origin = layout.roles, chunk.origin
    marks = {"label": pl.repeat(UNLABELLED, len(chunk), dtype=pl.Int8, eager=True)}
    if "label" in roles:
        marks["label"] = read_labels(chunk, roles["label"])
    if "label_time" in roles:
        marks["label_time"] = read_times(chunk, roles["label_time"])
    if "time" in roles and plan.kind != "transaction":
        needed = "time" in plan.source.fields or bool(plan.source.labels)
        if origin.dated is None:
            origin.dated = "time" in plan.source.fields or _holds_dates(chunk, roles["time"], needed)
        if origin.dated:
            marks["time"] = rows.read_required(chunk, layout, "time")
    return pl.DataFrame(marks)


def _holds_dates(chunk: Chunk, name: str, needed: bool) -> bool:
    """Rows that aren't transactions can do without times, so a doubtful column is no reason to stop."""
    try:
        times = read_times(Chunk(chunk.origin, chunk.frame, chunk.lines), name)
    except FraudscoreError:
        if needed:
            raise
        return False
    return (times >= _FIRST_DATE_MS).sum() >= 0.9 * len(chunk)
