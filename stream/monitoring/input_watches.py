"""Trouble with the input that no restart would mend: it is blocked, or hardly any of it can be scored."""

from collections.abc import Callable, Mapping

import numpy as np

from fraudscore.model.arrays import Bools
from fraudscore.model.events.batch import Events

# A finding lapses when no more events come, or a quiet topic could hold up a rollout for ever.
LAPSE_SECONDS = 300
_LATEST_EVENTS = 50
_MOST_DEAD_LETTERS = 45


class BlockedWatch:
    """Kafka serves nothing past the first record of an open transaction: a partition's stable end.

    A busy transactional producer always has one open, so only a stable end that stands still is trouble.
    """

    def __init__(self, patience_seconds: float, clock: Callable[[], float]) -> None:
        self._patience_seconds, self._clock = patience_seconds, clock
        self._since: dict[tuple[int, int], float] = {}  # By partition and stable end.
        self.held_back: Mapping[int, int] = {}
        self.trouble: str | None = None

    def observe(self, held_back: Mapping[int, int], stable_ends: Mapping[int, int]) -> None:
        now = self._clock()
        self.held_back = {partition: max(count, 0) for partition, count in held_back.items()}
        places = [(partition, stable_ends[partition]) for partition, count in held_back.items() if count > 0]
        self._since = {place: self._since.get(place, now) for place in sorted(places)}
        blocked = [
            f"partition {partition} at offset {offset}"
            for (partition, offset), since in self._since.items()
            if now - since > self._patience_seconds
        ]
        self.trouble = (
            f"the input is blocked by a producer's open transaction: {', '.join(blocked)}. "
            "Have the producer end it, or abort it with kafka-transactions.sh"
            if blocked
            else None
        )


class DeadLetterWatch:
    """Notices when nearly all of the latest events became dead letters."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._scored: Bools = np.ones(_LATEST_EVENTS, bool)
        self._finding: tuple[str, float] | None = None  # With its time, as one value for other threads.

    def observe(self, events: Events) -> None:
        if not events.problems and self._scored.all():
            return
        self._scored = np.concatenate([self._scored, events.good[-_LATEST_EVENTS:]])[-_LATEST_EVENTS:]
        if np.count_nonzero(~self._scored) <= _MOST_DEAD_LETTERS:
            self._finding = None
        elif events.problems:
            latest = events.problems[max(events.problems)]
            self._finding = f"nearly every event is dead-lettered, the latest for {latest}", self._clock()

    @property
    def trouble(self) -> str | None:
        finding = self._finding
        return finding[0] if finding and self._clock() - finding[1] < LAPSE_SECONDS else None
