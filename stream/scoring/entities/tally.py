"""Entity state, with how far it has read each partition and which days it still holds."""

from collections import deque
from collections.abc import Iterable, Mapping

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.clock import NEAR_DAYS
from fraudscore.model.features.cards.retention import DAY
from fraudscore.model.features.entities.state import LATE_DAYS, EntityState
from fraudscore.model.features.entities.windows import MEMORY
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.scoring.entities.pacing import Piece, middle

LOOK_BACK = MEMORY + LATE_DAYS * DAY
# Forgetting is a pass over all the state, so it waits for this many new events, and for a new day.
FORGET_EVENTS = 100_000
_REMEMBERED_BATCHES = 32
_WITNESSES, _FEWEST_WITNESSES = 2000, 20


class Tally:
    """It has every event before `positions` that is dated from `since` on, but for the days forgotten."""

    def __init__(self, positions: Mapping[int, int], since: int) -> None:
        self.state = EntityState()
        self.positions, self._since = dict(positions), since
        self.level_at: dict[int, float] = {}  # When each partition last had nothing more to read.
        self._reached: dict[int, tuple[int, int]] = {}  # Its latest events' time, and their timestamp.
        self._days: set[int] = set()
        self._forgotten: set[int] = set()
        self._in_use: deque[set[int]] = deque(maxlen=_REMEMBERED_BATCHES)
        self._new_events, self._new_day = 0, False

    def covers(self, first: int, last: int) -> bool:
        """Whether events dated between these would find all that has been read of their week."""
        lost = any((first - MEMORY) // DAY <= day <= last // DAY for day in self._forgotten)
        return not lost and self._since <= max(first - MEMORY, 0)

    def use(self, times: Ints, *, alone: bool = False) -> None:
        """Keep what events at these times need. Unless `alone`, the last few batches may have sequels."""
        if alone:
            self._in_use.clear()
        self._in_use.append(_days(times))

    def observe(self, events: Events, times: Ints) -> int:
        """`times` are those of the good events. Gives how many came late."""
        days = _days(times)
        self._new_day |= not days <= self._days
        self._days |= days
        self._new_events += len(times)
        late = self.state.observe(events)
        if self._new_day and self._new_events >= FORGET_EVENTS and self._in_use:
            self._forget()
        return late

    def absorb(self, pieces: Iterable[Piece]) -> int:
        """Observe those that go on from where it stands, which then need no second reading."""
        late = 0
        for piece in pieces:
            moved = {p: at for p, at in piece.positions.items() if piece.starts[p] <= self.positions[p] < at}
            if moved:
                late += self.observe(piece.decoded.watched, piece.decoded.times)
                self.positions |= moved
                if len(piece.positions) == 1:
                    self.witness(piece.records, piece.decoded.times)
        return late

    def witness(self, records: Records, times: Ints) -> None:
        """Note how far the partition of these records has come."""
        if len(times) >= _FEWEST_WITNESSES:
            reached = middle(times[-_WITNESSES:]), int(records.timestamps[-1])
            self._reached[int(records.partitions[0])] = reached

    def lagging(self, until: int, written: int, fetched_at: float) -> list[int]:
        """The partitions that may hold more for a batch to see, those furthest back first."""

        def past(partition: int) -> bool:
            # Dates that are far ahead, or ahead of their own writing, may be followed by true ones.
            time, stamp = self._reached.get(partition, (-1, 0))
            return until <= time <= until + NEAR_DAYS * DAY and stamp >= min(until, written)

        found = [p for p in self.positions if self.level_at.get(p, 0) < fetched_at and not past(p)]
        return sorted(found, key=lambda partition: self._reached.get(partition, (-1, 0)))

    def _forget(self) -> None:
        days = set().union(*self._in_use)
        self.state.forget(days)
        kept = {
            day for day in self._days if any(-NEAR_DAYS <= used - day <= LOOK_BACK // DAY for used in days)
        }
        self._forgotten |= self._days - kept
        self._days, self._new_events, self._new_day = kept, 0, False


def _days(times: Ints) -> set[int]:
    days = times // DAY
    return set(days[np.flatnonzero(np.diff(days, prepend=-1))].tolist())
