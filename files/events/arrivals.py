"""A file's batches in the order in which the cards should meet them."""

import logging
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from fraudscore.files.checks.order import is_out_of_order, time_order
from fraudscore.files.events.joining import join_events
from fraudscore.files.findings import note
from fraudscore.model.arrays import Ints
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.retention import DAY, LATENESS

log = logging.getLogger(__name__)

JUDGED_ROWS = 250_000
"""A file's order is judged on its start, so that one that is in order need never be held."""
BATCH_ROWS = 100_000
LEAST_WATCHED_ROWS = 1000
LIVE_SLACK_MS = 60_000


@dataclass(frozen=True)
class Arrivals:
    batches: Iterator[Events]
    places: Ints | None = None
    """If they were sorted, each event's place among the file's good rows. The bad rows are then gone."""
    written: Sequence[Events] = ()
    """If they were sorted, the batches as the file has them."""


def good_times(events: Events) -> Ints:
    if events.transactions is None:
        return np.zeros(0, np.int64)
    return events.transactions.times[events.good] if events.problems else events.transactions.times


def judged[T: Sized](
    batches: Iterator[T], times_in: Callable[[T], Ints], name: str, sort: bool | None, live: bool
) -> tuple[bool, Iterator[T]]:
    """Whether to sort the batches, and all of them again. Unless `sort` says, their order decides.

    A `live` input is judged on what has already come, so that nothing waits for a later event.
    """
    head: list[T] = []
    if sort is None:
        for batch in batches:
            head.append(batch)
            if live or sum(map(len, head)) >= JUDGED_ROWS:
                break
        times = np.concatenate([np.zeros(0, np.int64), *map(times_in, head)])
        sort = is_out_of_order(times, LIVE_SLACK_MS if live else 0)
        if sort and live:
            log.warning("reading %s to its end, to sort it; --no-sort takes it as it comes", name)
    return sort, chain((head.pop(0) for _ in range(len(head))), batches)


def arrivals(batches: Iterator[Events], name: str, sort: bool | None = None, live: bool = False) -> Arrivals:
    """The transactions as they come, or oldest first."""
    sort, batches = judged(batches, good_times, name, sort, live)
    if not sort or not (written := list(batches)):
        return Arrivals(batches)
    whole = join_events([each.take(np.flatnonzero(each.good)) for each in written])
    places = time_order(good_times(whole), name)
    starts = range(0, len(places), BATCH_ROWS)
    return Arrivals((whole.take(places[start : start + BATCH_ROWS]) for start in starts), places, written)


def watched[T: Sized](
    batches: Iterator[T], name: str, live: bool = False, times_in: Callable[[Any], Ints] = good_times
) -> Iterator[T]:
    """The batches, until they go back by more than events may be late. A live input gets only a warning."""
    reached, waiting, done = 0.0, np.zeros(0, np.int64), 0
    for events in batches:
        waiting = np.concatenate([waiting, times_in(events)])
        if len(waiting) >= LEAST_WATCHED_ROWS:
            now, waiting = float(np.median(waiting[:: 1 + len(waiting) // LEAST_WATCHED_ROWS])), waiting[:0]
            if now < reached - LATENESS and done >= (0 if live else JUDGED_ROWS):
                fault = (
                    f"{name} goes back {(reached - now) / DAY:,.0f} days after about {done:,} rows. "
                    "Pass --sort to take it in order of time, or --no-sort if that is how the events arrived"
                )
                if not live:
                    raise FraudscoreError(f"{fault}. The rows so far may lack history")
                note("order", fault, warning=True)
                yield from chain([events], batches)
                return
            reached = max(reached, now)
        done += len(events)
        yield events
