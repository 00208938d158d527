"""The features that set a payment beside what is usual for its category, on its card and on all cards."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fraudscore.model.arrays import Floats, Ints, kernel
from fraudscore.model.features.cards.history import category_tag
from fraudscore.model.features.cards.retention import CATEGORY_BITS, LONGEST_SPAN, MOST_CATEGORIES, Records
from fraudscore.model.features.transaction.declarations import CATEGORY, positions
from fraudscore.model.features.transaction.sequence import SETTLED, previous
from fraudscore.model.features.transaction.totals import PARTS, Valued, over_views

AT = positions(CATEGORY)
TAG_MASK = np.uint64((1 << CATEGORY_BITS) - 1)
MOST_VALUES = 2**16 - 1

Numbers = NDArray[np.uint16]


class Habits:
    """For one category column. Its values are numbered from 1, and 0 is one that is absent or unknown."""

    def __init__(self, column: str, values: Sequence[str], medians: Floats) -> None:
        self._numbers: Numbers = np.zeros(1 << CATEGORY_BITS, np.uint16)
        tags = [category_tag(column, value) for value in values[:MOST_VALUES]]
        self._numbers[tags] = np.arange(1, len(tags) + 1)
        self._medians = np.append(np.nan, medians)

    def fill(self, entries: Records, valued: Valued, codes: Floats, out: Floats, column: int) -> None:
        """Write CATEGORY into `out`, from `column` on. `codes` are the events' own, as in the matrix."""
        own = np.where(codes < MOST_VALUES, codes + 1, 0).astype(np.int64)
        numbers = np.empty(len(entries), np.int64)
        _number(entries, self._numbers, numbers)
        _fill(valued.rows, valued.views, valued.times, valued.parts, numbers, own, self._medians, out, column)


@kernel
def _number(entries: Records, by_tag: Numbers, numbers: Ints) -> None:
    """A tag names its column too, so it is found whichever other columns were stored with it."""
    for index in range(len(entries)):
        tags, number = entries[index]["categories"], 0
        for slot in range(MOST_CATEGORIES):
            number = max(number, int(by_tag[tags >> np.uint64(slot * CATEGORY_BITS) & TAG_MASK]))
        numbers[index] = number


@over_views
def _fill(
    rows: Ints,
    views: Ints,
    times: Ints,
    parts: Ints,
    numbers: Ints,
    own_numbers: Ints,
    medians: Floats,
    out: Floats,
    column: int,
) -> None:
    for view, row in enumerate(rows):
        start, stop, own = views[view, 0], views[view, 1], views[view, 2]
        now, amount, mine, line = times[own], parts[own], own_numbers[row], out[row, column:]
        known = same = purchases = bought = 0
        for index in range(np.uint64(start), np.uint64(stop)):
            age, value = now - times[index], parts[index]
            seen = (age >= 0) & (age < LONGEST_SPAN) & (numbers[index] > 0)
            alike = seen & (numbers[index] == mine)
            counted = alike & (age >= SETTLED) & (value > 0)
            known += seen
            same += alike
            purchases += counted
            bought += value if counted else 0
        last = previous(times, start, stop, now)
        its = numbers[last] if last >= start else 0
        line[AT.amount_over_COLUMN_median] = amount / PARTS / medians[mine]
        line[AT.previous_amount_over_COLUMN_median] = parts[last] / PARTS / medians[its] if its else math.nan
        line[AT.amount_over_card_COLUMN_mean] = amount / (bought / purchases) if purchases else math.nan
        line[AT.card_share_same_COLUMN] = same / known if mine and known else math.nan
        line[AT.COLUMN_as_previous] = np.float64(its == mine) if mine and its else math.nan
