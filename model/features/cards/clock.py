"""How far a stream has come, judged from its own events so that the wall clock never matters.

Real time passes day by day, while wrong dates begin with a jump. So does the end of an outage, and only what
follows tells the two apart. The clock therefore follows a jump, but keeps alive the days that it left.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fraudscore.model.arrays import Bools, Codes, Ints
from fraudscore.model.features.basics import NEAR_DAYS as NEAR_DAYS
from fraudscore.model.features.cards.retention import DAY, LATENESS, RETENTION

BLOCK_EVENTS = 4096
SAMPLE_EVERY = 64
# Each move costs a pass over the cards, and cuts a batch in two.
LEAST_STEP_DAYS = 5
LATE_DAYS = LATENESS // DAY
KEPT_DAYS = RETENTION // DAY
MOST_DEPARTURES = 8
NOT_STARTED = -1


class Horizon(NamedTuple):
    """The times by which a card forgets. Those between the first two are over."""

    over_after: int
    over_before: int
    home: int  # where the stream stood before any jump that is still in doubt
    wrong_after: int


NO_HORIZON = Horizon(0, 0, 0, 0)


@dataclass
class StreamClock:
    """Starts at the first event's day, and moves after each block to the day that 3 in 4 have reached."""

    day: int = NOT_STARTED
    landed: int = NOT_STARTED  # where its last jump ended
    reached: int = NOT_STARTED  # how far events have gone from there without another
    departures: list[int] = field(default_factory=list)  # the days that it jumped from, in that order
    seen: int = 0
    samples: list[int] = field(default_factory=list)

    def start(self, time: int) -> None:
        if self.day == NOT_STARTED:
            self.day = self.landed = self.reached = time // DAY

    def advance(self, times: Ints) -> int:
        """Take times until the clock moves. Gives how many it took."""
        taken, day = 0, self.day
        while taken < len(times) and self.day == day:
            block = times[taken : taken + BLOCK_EVENTS - self.seen]
            self.samples += [
                time // DAY for time in block[-self.seen % SAMPLE_EVERY :: SAMPLE_EVERY].tolist()
            ]
            self.seen += len(block)
            taken += len(block)
            if self.seen == BLOCK_EVENTS:
                self._end_block()
        return taken

    def holds(self, days: Ints | Codes) -> Bools:
        """Which days keep a card alive: those around the clock's, or around one that it jumped from."""
        return np.logical_or.reduce(
            [(day - KEPT_DAYS <= days) & (days <= day + NEAR_DAYS) for day in (self.day, *self.departures)]
        )

    @property
    def horizon(self) -> Horizon:
        held = max((day + NEAR_DAYS + 1 for day in self.departures if day < self.day), default=-1)
        wrong = max([self.day, *self.departures]) + NEAR_DAYS + 1
        home = self.departures[0] if self.departures else self.day
        return Horizon(held * DAY, (self.day - KEPT_DAYS) * DAY, home * DAY, wrong * DAY)

    def _end_block(self) -> None:
        days = sorted(self.samples)
        self.seen, self.samples = 0, []
        day, self.reached = days[len(days) // 4], _reach(self.reached, days)
        if -LATE_DAYS <= day - self.day < LEAST_STEP_DAYS:
            return
        if not self.day < day <= self.reached:
            # The oldest stay, since a run of wrong dates may jump any number of times after its first.
            self.departures = [*self.departures[: MOST_DEPARTURES - 1], self.day]
            self.landed, self.reached = day, _reach(day, days)
        self.day = day
        if day - self.landed >= KEPT_DAYS:
            self._settle()

    def _settle(self) -> None:
        """Time has gone on near a departure until its days are over. Jumps since then led nowhere."""
        for index, departure in enumerate(self.departures):
            if self.landed - NEAR_DAYS <= departure <= min(self.day - KEPT_DAYS, self.landed + NEAR_DAYS):
                del self.departures[index:]
                return


def _reach(start: int, days: list[int]) -> int:
    """How far the sorted days lead from `start` without a jump."""
    for day in days:
        if start < day <= start + LATE_DAYS:
            start = day
    return start
