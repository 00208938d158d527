"""Trouble with the input that no restart would mend. Each watch has a `trouble`, which /readyz gives."""

import logging
import math
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from fraudscore.model.arrays import Bools, Floats
from fraudscore.model.decision.baseline import typical_amount
from fraudscore.model.decision.fit import LEAST_EVENTS, currency_misfit, unit_misfit
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.model.events.batch import Cause, Events

log = logging.getLogger(__name__)

_LAPSE_SECONDS = 300
_LATEST_EVENTS = 50
_MOST_DEAD_LETTERS = 45
_LATEST_AMOUNTS = 200
_IN_LINE_FACTOR = 10  # Well inside the factor that raises a suspicion, so that it can't flap.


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


class _EventWatch:
    """A finding lapses when no more events come, or a quiet topic could hold up a rollout for ever."""

    def __init__(self, scorer: Scorer, clock: Callable[[], float]) -> None:
        self._scorer, self._clock = scorer, clock
        self._finding: tuple[str | None, float] = None, 0  # With its time, as one value for other threads.

    def _find(self, trouble: str | None) -> None:
        self._finding = trouble, self._clock()

    @property
    def trouble(self) -> str | None:
        trouble, found_at = self._finding
        return trouble if self._clock() - found_at < _LAPSE_SECONDS else None


class DeadLetterWatch(_EventWatch):
    """Notices when nearly all of the latest events became dead letters."""

    def __init__(self, scorer: Scorer, clock: Callable[[], float]) -> None:
        super().__init__(scorer, clock)
        self._scored: Bools = np.ones(_LATEST_EVENTS, bool)
        self._dead = 0

    def observe(self, events: Events) -> None:
        if not events.problems and not self._dead:
            return
        self._scored = np.concatenate([self._scored, events.good[-_LATEST_EVENTS:]])[-_LATEST_EVENTS:]
        self._dead = dead = int(np.count_nonzero(~self._scored))
        if dead <= _MOST_DEAD_LETTERS:
            self._find(None)
        elif events.problems:
            latest = events.problems[max(events.problems)]
            misfit = latest.reason == Cause.NO_RATE and currency_misfit(self._scorer, _LATEST_EVENTS, dead)
            self._find(f"nearly every event of the input is dead-lettered: {misfit or latest}")


class AmountWatch(_EventWatch):
    """Notices cents taken for whole units, or the reverse: every event is valid, and every score wrong.

    If the user has stated the unit, only a change is trouble. Amounts never in line are just suspect.
    """

    def __init__(self, scorer: Scorer, clock: Callable[[], float]) -> None:
        super().__init__(scorer, clock)
        self._trained = scorer.model.spread.typical_amount if scorer.model.spread else None
        self._unseen: deque[Verdicts] = deque()
        self._unseen_count = 0
        self._latest: Floats = np.empty(0)
        self._looked_at = -math.inf
        self._was_in_line = False
        self.ratio: float | None = None
        self.suspect = False

    def observe(self, verdicts: Verdicts) -> None:
        if self._trained and len(verdicts):
            self._unseen.append(verdicts)
            self._unseen_count += len(verdicts)
            while self._unseen_count - len(self._unseen[0]) >= _LATEST_AMOUNTS:
                self._unseen_count -= len(self._unseen.popleft())
            self.look()

    def look(self) -> None:
        """At every batch at first, and then once a second, because summing a batch's amounts takes time."""
        rested = len(self._latest) < _LATEST_AMOUNTS or self._clock() - self._looked_at >= 1
        if not (self._trained and self._unseen and rested):
            return
        self._looked_at, self._unseen_count = self._clock(), 0
        model, parts = self._scorer.model, [self._latest]
        while self._unseen:
            verdicts = self._unseen.popleft()
            if (amounts := model.kind.amounts(verdicts.events, model.money)) is not None:
                parts.append(amounts[verdicts.rows[-_LATEST_AMOUNTS:]])
        self._latest = np.concatenate(parts)[-_LATEST_AMOUNTS:]
        if np.count_nonzero(self._latest) >= LEAST_EVENTS and (typical := typical_amount(self._latest)):
            self._judge(typical / self._trained)

    def _judge(self, ratio: float) -> None:
        self.ratio = ratio
        if fault := unit_misfit(self._scorer, self._latest):
            if not self._scorer.units_stated:
                self._find(f"the input's scores can't be trusted: {fault}")
            elif self._was_in_line:
                self._find(f"the input's amounts have changed to {ratio:.3g} times those in training")
            elif not self.suspect:
                log.warning("amounts are %.3g times those in training, in the unit that was stated", ratio)
            self.suspect = True
        elif max(ratio, 1 / ratio) < _IN_LINE_FACTOR:
            self.suspect, self._was_in_line = False, True
            self._find(None)
