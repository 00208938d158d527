"""Labelled events from the past, in memory, for training and for judging a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from xxhash import xxh3_128

from fraudscore.files import (
    UNKNOWN,
    Finding,
    Input,
    Messages,
    Source,
    gathering,
    ids_as_series,
    is_out_of_order,
    name_of,
    read_labelled,
    time_order,
    times_of,
)
from fraudscore.model.arrays import Bools, Ints
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Events
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.kinds import Columns
from fraudscore.trainer.dataset.labels import Marks, Replaced, label_rows
from fraudscore.trainer.dataset.leaks import honest_columns
lazy from fraudscore.model.decision.model import Model

__all__ = ["History", "Messages", "Source", "read_history"]


@dataclass(frozen=True, kw_only=True, repr=False)
class History:
    """Every row has passed the checks. Amounts are in major units of the row's own currency."""

    kind: str
    events: Events
    labels: Marks
    """What to train and judge on: 1 fraud, 0 clean, -1 for a row that only adds to its card's history."""
    outcomes: Marks
    """Every label known, including those of warm rows and of frauds too young to train on."""
    label_times: Ints
    """When each outcome became known, in milliseconds."""
    replaced_labels: Replaced
    warm: Bools
    """Which rows are there only to give cards their history."""
    times: Ints | None = None
    now: int | None = None
    """The latest moment that the rows and labels show."""
    locations: Locations | None = None
    columns: Columns = field(default_factory=Columns)
    optional: tuple[str, ...] = ()
    """Numeric columns that nobody named, which training keeps only if they help."""
    fields: dict[str, str] = field(default_factory=dict)
    money: Money = field(default_factory=Money)
    minor_units: bool = False
    label_delay_days: float = 7.0
    bad_rows: int = 0
    """How many rows of the files couldn't be read. They have been reported."""
    findings: tuple[Finding, ...] = ()
    """What reading the data showed. They have been logged."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> Self:
        """These rows, in this order."""
        position = np.full(len(self), -1)
        position[rows] = np.arange(len(rows))
        old, labels, times = self.replaced_labels
        kept = position[old] >= 0
        return replace(
            self,
            events=self.events.take(rows),
            labels=self.labels[rows],
            outcomes=self.outcomes[rows],
            warm=self.warm[rows],
            label_times=self.label_times[rows],
            replaced_labels=Replaced(position[old][kept], labels[kept], times[kept]),
            times=None if self.times is None else self.times[rows],
        )

    def with_columns(self, columns: Columns) -> Self:
        """With only these of its columns, in their order, as a model that has them reads events."""
        if columns == self.columns:
            return self
        numbers = self.events.numbers[:, [self.columns.numeric.index(name) for name in columns.numeric]]
        texts = {name: self.events.texts[name] for name in columns.categories}
        numbers = np.ascontiguousarray(numbers) if columns.numeric else np.empty((len(self), 0))
        absent = np.zeros(len(self), np.uint64)
        entities = {name: self.events.entities.get(name, absent) for name in columns.entities}
        events = replace(self.events, numbers=numbers, texts=texts, entities=entities)
        return replace(self, events=events, columns=columns, optional=())

    @cached_property
    def data_hash(self) -> str:
        """Of the values that were read, whatever format held them."""
        events, digest = self.events, xxh3_128(repr((self.kind, self.columns, self.money)).encode())
        arrays: list[Any] = [self.labels, self.outcomes, self.label_times, events.numbers]
        arrays += events.entities.values()
        for part in filter(None, (events.spend, events.transactions)):
            arrays += [array for array in vars(part).values() if array is not None]
        for texts in filter(None, (*events.texts.values(), events.currencies)):
            arrays += [texts.codes, np.array(texts.values, str)]
        if self.locations:
            arrays.append(self.locations.coordinates)
        for array in arrays:
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return digest.hexdigest()[:16]


def read_history(source: Source | Input, model: Model | None = None, extras: Sequence[str] = ()) -> History:
    """Read `source` as `model` sees it or, without one, work out what a model of it should see.

    `extras` are further fields to keep, such as those that rules read.
    """
    source = source if isinstance(source, Source) else Source(source)
    with gathering() as findings:
        return replace(_read(source, model, extras), findings=tuple(findings))


def _read(source: Source, model: Model | None, extras: Sequence[str]) -> History:
    scorer = None
    if model is not None:
        scorer = Scorer(model, fields=source.fields, minor_units=source.minor_units, copy=extras)
    data = read_labelled(source, scorer, extras)
    events, marks, inputs = data.rows.events, data.rows.marks, data.inputs
    times, ids = times_of(events, marks), marks["id"] if "id" in marks.columns else ids_as_series(events.ids)
    found = label_rows(ids, times, source, marks, data.roles, data.decisions)
    warm = marks["warm"].to_numpy()
    history = History(
        kind=data.kind,
        events=events,
        warm=warm,
        labels=np.where(warm, np.int8(UNKNOWN), found.labels),
        outcomes=found.outcomes,
        label_times=found.times,
        replaced_labels=found.replaced,
        times=times,
        now=found.now,
        locations=inputs.locations,
        columns=inputs.columns,
        optional=inputs.optional,
        fields=inputs.fields,
        money=inputs.money,
        minor_units=inputs.minor_units,
        label_delay_days=source.label_delay_days,
        bad_rows=data.rows.bad_rows,
    )
    if scorer:
        return _in_order(history, source, always=False)
    columns = honest_columns(data, history.labels, source)
    optional = tuple(name for name in history.optional if name in columns.numeric)
    history = replace(history.with_columns(columns), optional=optional)
    if source.labels and (found.labels == UNKNOWN).all() and (found.outcomes != UNKNOWN).any():
        raise FraudscoreError(
            f"no row is {source.maturity_days:g} days old, the age at which one that the labels omit counts "
            "as clean; give a longer history, or lower --maturity"
        )
    return _in_order(history, source, always=True)


def _in_order(history: History, source: Source, always: bool) -> History:
    """Training sorts a file. Judging takes it as `score` does. A topic stays as a worker met it."""
    times = history.times
    if times is None or isinstance(source.data, Messages) or (times[1:] >= times[:-1]).all():
        return history
    if always:
        return history.take(time_order(times, name_of(source.data)))
    parts = {
        "the --warm history": np.flatnonzero(history.warm),
        name_of(source.data): np.flatnonzero(~history.warm),
    }
    for name, rows in parts.items():
        if history.events.transactions and is_out_of_order(times[rows]):
            parts[name] = rows[time_order(times[rows], name)]
    return history.take(np.concatenate(list(parts.values())))
