"""Each card's recent events. No model shapes them, so one state serves any number of models."""

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.clock import NOT_STARTED, Present, StreamClock
from fraudscore.model.features.cards.history import Arrivals, CardHistory, merge
from fraudscore.model.features.cards.retention import DAY, ENTRY, UPDATE, Records
from fraudscore.model.features.cards.store import CardStore

__all__ = ["CardHistory", "CardState", "joined", "whole_history"]

SWEEP_CARDS = 4096


class CardState:
    """With `expire`, cards that the stream has left behind are dropped, so that memory stays bounded."""

    def __init__(self, expire: bool = False) -> None:
        self.store = CardStore()
        self.clock = StreamClock()
        self._expire = expire

    def __len__(self) -> int:
        """The number of cards. It takes a pass over them."""
        return int(np.count_nonzero(self.store.table["count"]))

    @property
    def nbytes(self) -> int:
        return self.store.table.nbytes + self.store.arena.nbytes

    def admit(self, events: Events) -> CardHistory:
        """Remember the good events, and give each one's view of what arrived before it."""
        arrivals = Arrivals.of(events)
        views = np.full((len(arrivals.tags), 3), -1)
        parts: list[Records] = []
        waiting, offset = arrivals.good_rows, 0
        times = arrivals.transactions.times[waiting]
        if len(times) and self.clock.day == NOT_STARTED:
            self.clock.day = int(times[0]) // DAY
        while len(waiting):
            # Stopping wherever the clock moves makes expiry the same for any batching.
            day = self.clock.day
            size, present = self.clock.advance(times) if self._expire else (len(times), None)
            rows, waiting, times = waiting[:size], waiting[size:], times[size:]
            merged = merge(self.store, arrivals, rows, views)
            merged.updates["day"] = day
            self._update(merged.slots, merged.updates, merged.entries, merged.firsts)
            if offset:
                views[rows] += offset
            offset += len(merged.entries)
            parts.append(merged.entries)
            if present:
                self._drop_idle(present)
        return CardHistory(parts[0] if len(parts) == 1 else joined(parts, ENTRY), views)

    def _update(self, slots: Ints, updates: Records, source: Records, firsts: Ints) -> None:
        self.store.apply(slots, updates, source, firsts)

    def _drop_idle(self, present: Present) -> None:
        """A card goes if it has neither arrived lately nor any event that is dated lately."""
        table = self.store.table
        absent = np.flatnonzero((table["count"] > 0) & ~present.holds(table["day"]))
        for start in range(0, len(absent), SWEEP_CARDS):
            slots = absent[start : start + SWEEP_CARDS]
            counts = table["count"][slots]
            entries = self.store.entries(slots)
            idle = slots[
                ~np.logical_or.reduceat(present.holds(entries["time"] // DAY), counts.cumsum() - counts)
            ]
            updates = np.zeros(len(idle), UPDATE)
            updates["card"] = table["card"][idle]
            self._update(idle, updates, entries, np.zeros(len(idle), np.int64))


def joined(parts: list[Records], dtype: np.dtype[np.void]) -> Records:
    """Concatenate as bytes: NumPy would copy records one field at a time."""
    return np.frombuffer(bytearray().join(part.data for part in parts), dtype)


def whole_history(events: Events) -> CardHistory:
    """What a new state would give for the events, without the cost of remembering them."""
    arrivals = Arrivals.of(events)
    views = np.full((len(arrivals.tags), 3), -1)
    return CardHistory(merge(CardStore(), arrivals, arrivals.good_rows, views).entries, views)
