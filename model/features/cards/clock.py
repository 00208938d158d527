"""How far a stream has come, judged from its own events so that the wall clock never matters."""

from dataclasses import dataclass, field

import numpy as np

from fraudscore.model.arrays import Bools, Codes, Ints
from fraudscore.model.features.cards.retention import DAY, RETENTION

BLOCK_EVENTS = 4096
SAMPLE_EVERY = 64
# Each move costs a pass over the cards, and cuts a batch in two.
LEAST_STEP_DAYS = 5
YEAR_DAYS = 365
NOT_STARTED = -1


@dataclass
class StreamClock:
    """Starts at the first event's day, and moves after each block to the day that 3 in 4 have reached."""

    day: int = NOT_STARTED
    seen: int = 0
    samples: list[int] = field(default_factory=list)

    def advance(self, times: Ints) -> tuple[int, Present | None]:
        """Take times until the clock moves. Gives how many it took, and the new present if it moved."""
        taken = 0
        while taken < len(times):
            block = times[taken : taken + BLOCK_EVENTS - self.seen]
            self.samples += [
                time // DAY for time in block[-self.seen % SAMPLE_EVERY :: SAMPLE_EVERY].tolist()
            ]
            self.seen += len(block)
            taken += len(block)
            if self.seen == BLOCK_EVENTS and (present := self._end_block()):
                return taken, present
        return taken, None

    def _end_block(self) -> Present | None:
        days = sorted(self.samples)
        self.seen, self.samples = 0, []
        lower, upper = days[len(days) // 4], days[3 * len(days) // 4]
        # It goes back only to recover from a flood of wrong dates, which would else stop expiry for good.
        if lower - LEAST_STEP_DAYS < self.day <= upper + YEAR_DAYS:
            return None
        self.day = lower
        return Present(lower - RETENTION // DAY, upper + 2 * (upper - lower) + YEAR_DAYS)


@dataclass(frozen=True)
class Present:
    """The days that keep a card alive. Later ones are wrong dates."""

    first_day: int
    last_day: int

    def holds(self, days: Ints | Codes) -> Bools:
        return np.logical_and(days >= self.first_day, days <= self.last_day)
