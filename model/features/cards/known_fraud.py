"""What was known of fraud at each location, at one time. A model carries it, so workers share nothing."""

import math
from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Codes, Floats, Ints, Keys, kernel
from fraudscore.model.events.values import LAST_TIME_MS
from fraudscore.model.features.cards.key_index import ABSENT, KeyIndex
from fraudscore.model.features.cards.retention import DAY
from fraudscore.model.stored import Stored, require

LOCATION_NAMES = (
    "location_frauds_30d",
    "location_fraud_share_30d",
    "location_fraud_share_7d",
    "location_fraud_run",
    "location_fraud_run_least_amount",
    "location_fraud_run_days",
    "location_days_since_clean",
)
FIGURES = len(LOCATION_NAMES) - 2
DATES = 3
NO_DATE = -1
# Labels count for this long after they arrive.
MEMORY = 30 * DAY


class KnownFraud(Stored, frozen=True):
    """A row for each location with a fraud among the labels of the 30 days before `as_of`.

    A run is the frauds since the last transaction that is known to be clean.
    """

    as_of: int
    locations: Keys
    figures: Floats  # all of LOCATION_NAMES but the last two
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
        """Write LOCATION_NAMES for each event into `out`, from `column` on."""
        fill_known(self.figures, self.times, self._index.find(locations), times, out, column)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.locations)


@kernel
def fill_known(figures: Floats, dates: Ints, found: Codes, times: Ints, out: Floats, column: int) -> None:
    """In a stale table, runs still grow older, and a location is forgotten when it would have been."""
    for row in range(len(found)):
        place, day = found[row], times[row] // DAY * DAY
        known = place != ABSENT and day - dates[place, 0] <= MEMORY
        for figure in range(FIGURES):
            out[row, column + figure] = figures[place, figure] if known else 0.0
        out[row, column + 5] = out[row, column + 6] = math.nan
        if not out[row, column + 3]:
            out[row, column + 4] = math.nan
            continue
        out[row, column + 5] = max(times[row] - dates[place, 1], 0) / DAY
        if dates[place, 2] != NO_DATE:
            out[row, column + 6] = max(times[row] - dates[place, 2], 0) / DAY
