"""Events on their way to a topic, in the order in which a worker should meet them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fraudscore.files.checks.order import time_order
from fraudscore.files.events.arrivals import LEAST_WATCHED_ROWS, judged, watched
from fraudscore.model.arrays import Ints
from fraudscore.model.events.batch import pick
from fraudscore.model.events.fields import FieldReader
from fraudscore.model.events.json_fields import paths_of
from fraudscore.model.events.readings.reading import Reading
from fraudscore.model.events.readings.resolving import fields_of, part_field, resolve
from fraudscore.model.events.times import moments
from fraudscore.model.events.values import LAST_TIME_MS

ROWS_AT_ONCE = 25_000  # As events, rows take many times the memory that they do as a table.
_PLAIN_TIME = Reading(("time",))


@dataclass(frozen=True, repr=False)
class Outgoing:
    """Events to send. `bad` counts the rows beside them that couldn't become events, and have been logged."""

    keys: list[bytes | None]
    values: list[bytes]
    bad: int = 0
    time: Reading = _PLAIN_TIME
    """Where the values have their time."""

    def __len__(self) -> int:
        return len(self.values)


def values_of(events: Sequence[bytes], role: str, reading: Reading) -> list[object]:
    reader = FieldReader({part_field(name): paths_of(name) for name in fields_of(reading)})
    return resolve(reader.read(events), role, [reading])


def in_order(batches: Iterator[Outgoing], name: str, sort: bool | None, live: bool) -> Iterator[Outgoing]:
    """A worker takes a card's events as they come, so they go in the order in which `score` takes them."""
    if sort is False:
        return batches
    sort, batches = judged(batches, _good_times, name, sort, live)
    return _oldest_first(list(batches), name) if sort else watched(batches, name, live, _some_times)


def _oldest_first(batches: list[Outgoing], name: str) -> Iterator[Outgoing]:
    """Events with no time that can be read go last, for the worker to judge."""
    times = np.concatenate([np.zeros(0, np.int64), *map(_times, batches)])
    dated, undated = np.flatnonzero(times >= 0), np.flatnonzero(times < 0)
    rows = np.append(dated[time_order(times[dated], name)], undated)
    keys = [key for batch in batches for key in batch.keys]
    values = [value for batch in batches for value in batch.values]
    bad = sum(batch.bad for batch in batches)
    for start in range(0, max(len(rows), 1), ROWS_AT_ONCE):
        piece = rows[start : start + ROWS_AT_ONCE]
        yield Outgoing(pick(keys, piece), pick(values, piece), 0 if start else bad)


def _times(batch: Outgoing, step: int = 1) -> Ints:
    """-1 where an event has none."""
    times = moments(values_of(batch.values[::step], "time", batch.time))[0] if batch else np.zeros(0)
    return np.where((times >= 0) & (times <= LAST_TIME_MS), times, -1).astype(np.int64)


def _good_times(batch: Outgoing, step: int = 1) -> Ints:
    times = _times(batch, step)
    return times[times >= 0]


def _some_times(batch: Outgoing) -> Ints:
    """Enough to watch the order by, at a small part of the cost."""
    return _good_times(batch, max(len(batch) // LEAST_WATCHED_ROWS, 1))
