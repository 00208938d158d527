"""The fraud known at one time, by location or entity. A model carries it, so workers share nothing."""

import math
from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Codes, Floats, Ints, Keys, kernel
from fraudscore.model.events.batch import Events
from fraudscore.model.events.values import LAST_TIME_MS
from fraudscore.model.features.cards.retention import DAY
from fraudscore.model.features.transaction.declarations import KNOWN_FRAUD, positions
from fraudscore.model.features.transaction.key_index import ABSENT, KeyIndex
from fraudscore.model.stored import Stored, require

AT = positions(KNOWN_FRAUD)
FIGURES = AT.location_fraud_run_days  # The table holds the features before this one.
DATES = 3
NEWEST_LABEL, RUN_BEGAN, LAST_CLEAN = range(DATES)
NO_DATE = -1
# Labels count for this long after they arrive.
MEMORY = 30 * DAY
LOCATION = "location"


def table_keys(events: Events) -> dict[str, Keys]:
    """What the events are looked up by in each table: their location, and each of their entities."""
    assert events.transactions is not None
    return events.entities | {LOCATION: events.transactions.locations}


def known_group(table: str) -> str:
    """The name of the group of features that a table gives."""
    return "known" if table == LOCATION else f"known {table}"


class KnownFraud(Stored, frozen=True):
    """A row for each location with a fraud among the labels of the 30 days before `as_of`.

    A run is the frauds since the last transaction that is known to be clean. In an entity's table,
    `locations` are that entity's values.
    """

    as_of: int
    locations: Keys
    figures: Floats
    times: Ints  # of the newest fraud label, the run's first fraud, and the last clean transaction

    def __post_init__(self) -> None:
        rows = len(self.locations)
        shapes = self.locations.shape, self.figures.shape, self.times.shape
        require(
            shapes == ((rows,), (rows, FIGURES), (rows, DATES)), "the location history has the wrong shape"
        )
        require(np.isfinite(self.figures).all(), "the location history isn't finite")
        require((self.locations[1:] > self.locations[:-1]).all(), "the location history isn't sorted")
        require(0 <= self.as_of <= LAST_TIME_MS + 1, "the location history's time is out of range")

    def fill(self, locations: Keys, times: Ints, out: Floats, column: int) -> None:
        """Write KNOWN_FRAUD for each event into `out`, from `column` on."""
        fill_known(self.figures, self.times, self._index.find(locations), times, out, column)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.locations)


@kernel
def fill_known(figures: Floats, dates: Ints, found: Codes, times: Ints, out: Floats, column: int) -> None:
    """In a stale table, runs still grow older, and a location is forgotten when it would have been."""
    for row in range(len(found)):
        place, day, line = found[row], times[row] // DAY * DAY, out[row, column:]
        known = place != ABSENT and day - dates[place, NEWEST_LABEL] <= MEMORY
        for figure in range(FIGURES):
            line[figure] = figures[place, figure] if known else 0.0
        line[AT.location_fraud_run_days] = line[AT.location_days_since_clean] = math.nan
        if not line[AT.location_fraud_run]:
            line[AT.location_fraud_run_least_amount] = math.nan
            continue
        line[AT.location_fraud_run_days] = max(times[row] - dates[place, RUN_BEGAN], 0) / DAY
        if dates[place, LAST_CLEAN] != NO_DATE:
            line[AT.location_days_since_clean] = max(times[row] - dates[place, LAST_CLEAN], 0) / DAY
