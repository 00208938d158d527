"""Dates that lie far from the rest: a mistyped year, or the 1970 that stands for no date."""

import numpy as np
import polars as pl

from fraudscore.model.arrays import Bools, Ints
from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.retention import DAY
from fraudscore.model.wording import iso_time

STRAYS = ((60, 0.01), (180, 0.1))
"""Beyond a gap of more than so many days, up to this share of the rows are strays."""
LEAST_ROWS = 20


def times_of(events: Events, marks: pl.DataFrame) -> Ints | None:
    """The rows' times, if all have one."""
    if "time" in marks.columns and not marks["time"].has_nulls():
        return marks["time"].to_numpy(writable=True)
    return events.transactions.times if events.transactions else None


def strays(times: Ints) -> Bools:
    """Which times are cut off from the rest, at either end."""
    if len(times) < LEAST_ROWS:
        return np.zeros(len(times), np.bool_)
    days = (times - times.min() // DAY * DAY) // DAY
    counts = np.bincount(days)
    used = np.flatnonzero(counts)
    gaps, before = np.diff(used), counts[used].cumsum()[:-1]
    first, last = used[0], used[-1]
    for gap, share in STRAYS:
        most = max(share * len(times), 1)
        first = used[1:][(gaps > gap) & (before <= most)].max(initial=first)
        last = used[:-1][(gaps > gap) & (len(times) - before <= most)].min(initial=last)
    return (days < first) | (days > last)


def latest_time(times: Ints) -> int:
    """The latest of `times` that is no stray."""
    return int(times[~strays(times)].max())


def describe_strays(times: Ints, stray: Bools) -> str:
    rest = times[~stray]
    ends = times[times < rest.min()], times[times > rest.max()]
    return (
        f"left out {int(stray.sum()):,} rows dated {' and '.join(_span(end) for end in ends if len(end))}, "
        f"far from the rest ({_span(rest)}); correct their dates to have them used"
    )


def _span(times: Ints) -> str:
    return " to ".join(dict.fromkeys(iso_time(int(time))[:10] for time in (times.min(), times.max())))
