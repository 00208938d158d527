"""Whether a file's rows are in the order in which they arrived, and the order to take them in if not.

A stream has some late events, and a file that records one is scored as a worker scored it. A file that is
sorted newest first, by card or not at all records no stream, so it is taken in order of time.
"""

import numpy as np

from fraudscore.files.findings import note
from fraudscore.model.arrays import Ints
from fraudscore.model.features.cards.retention import DAY, LATENESS

_YEAR = 365 * DAY


def is_out_of_order(times: Ints, slack: int = 0) -> bool:
    """Whether more rows are late than in a stream. A row that is only `slack` behind is not late."""
    steps = np.diff(times)
    if not (steps < -slack).any():
        return False
    # It takes two rows to show that a time was reached, so that a row from the future makes none late.
    shown = np.minimum(times[:-1], times[1:])
    reached = np.maximum.accumulate(np.where(shown > np.median(times) + _YEAR, 0, shown))
    delays = reached[:-1] - times[2:]
    return bool(
        _mostly_falls(steps)
        or np.count_nonzero(delays > slack) > max(len(times) / 4, 2)
        or np.count_nonzero(delays > LATENESS) > max(len(times) / 20, 10)
    )


def time_order(times: Ints, name: str) -> Ints:
    """The rows, oldest first. Those of one time keep their order, or reverse it in a newest-first file."""
    note("order", f"{name} isn't in order of time, so its rows were taken oldest first")
    if _mostly_falls(np.diff(times)):
        return len(times) - 1 - np.argsort(times[::-1], kind="stable")
    return np.argsort(times, kind="stable")


def _mostly_falls(steps: Ints) -> bool:
    falls, rises = int(np.count_nonzero(steps < 0)), int(np.count_nonzero(steps > 0))
    return falls > max(3 * rises, 1)
