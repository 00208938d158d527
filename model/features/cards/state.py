"""Each card's recent events. No model shapes them, so one state serves any number of models."""

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.clock import NO_HORIZON, NOT_STARTED, StreamClock
from fraudscore.model.features.cards.history import Arrivals, CardHistory
from fraudscore.model.features.cards.merging import merge
from fraudscore.model.features.cards.retention import DAY, ENTRY, MOST_KEPT, UPDATE, Records
from fraudscore.model.features.cards.store import CardStore
from fraudscore.model.features.entities.state import EntityState

__all__ = ["CardHistory", "CardState", "joined", "whole_history"]

SWEEP_CARDS = 4096


class CardState:
    """With `expire`, cards that the stream has left behind are dropped, so that memory stays bounded.

    Such a state is one partition's, and so can't know the entities, whose events lie on all partitions.
    """

    def __init__(self, expire: bool = False) -> None:
        self.store = CardStore()
        self.clock = StreamClock()
        self.entities = None if expire else EntityState()
        self._expire = expire

    def __len__(self) -> int:
        """The number of cards. It takes a pass over them."""
        return int(np.count_nonzero(self.store.table["count"]))

    @property
    def nbytes(self) -> int:
        return self.store.table.nbytes + self.store.arena.nbytes

    def admit(self, events: Events) -> CardHistory:
        """Remember the good events, and give each one's view of what arrived before it."""
        if events.entities and self.entities is not None:
            if self.clock.day != NOT_STARTED:
                self.entities.forget([self.clock.day, *self.clock.departures])
            self.entities.observe(events)
        arrivals = Arrivals.of(events)
        views = np.full((len(arrivals.tags), 3), -1)
        parts: list[Records] = []
        waiting, offset = arrivals.good_rows, 0
        times = arrivals.transactions.times[waiting]
        if len(times):
            self.clock.start(int(times[0]))
        while len(waiting):
            # Stopping wherever the clock moves makes forgetting the same for any batching.
            day, horizon = self.clock.day, self.clock.horizon
            size = self.clock.advance(times)
            rows, waiting, times = waiting[:size], waiting[size:], times[size:]
            merged = merge(self.store, arrivals, rows, views, horizon, MOST_KEPT)
            merged.updates["day"] = day
            self._update(merged.slots, merged.updates, merged.entries, merged.firsts)
            if offset:
                views[rows] += offset
            offset += len(merged.entries)
            parts.append(merged.entries)
            if self._expire and self.clock.day != day:
                self._drop_idle(day)
        return CardHistory(parts[0] if len(parts) == 1 else joined(parts, ENTRY), views, self.entities)

    def _update(self, slots: Ints, updates: Records, source: Records, firsts: Ints) -> None:
        self.store.apply(slots, updates, source, firsts)

    def _drop_idle(self, last_day: int) -> None:
        """A card goes if it has neither arrived lately nor any event that is dated lately."""
        table, holds = self.store.table, self.clock.holds
        live = self.store.live()
        arrived = table["day"][live]
        absent = live[(arrived != last_day) & ~holds(arrived)]
        for start in range(0, len(absent), SWEEP_CARDS):
            slots = absent[start : start + SWEEP_CARDS]
            counts = table["count"][slots]
            entries = self.store.entries(slots)
            idle = slots[~np.logical_or.reduceat(holds(entries["time"] // DAY), counts.cumsum() - counts)]
            updates = np.zeros(len(idle), UPDATE)
            updates["card"] = table["card"][idle]
            self._update(idle, updates, entries, np.zeros(len(idle), np.int64))


def joined(parts: list[Records], dtype: np.dtype[np.void]) -> Records:
    """Concatenate as bytes: NumPy would copy records one field at a time."""
    return np.frombuffer(bytearray().join(part.data for part in parts), dtype)


def whole_history(events: Events) -> CardHistory:
    """What a state that forgot nothing would give for the events. It is quick for those in order of time."""
    arrivals = Arrivals.of(events)
    views = np.full((len(arrivals.tags), 3), -1)
    merged = merge(CardStore(), arrivals, arrivals.good_rows, views, NO_HORIZON, len(views) + 1)
    entities = EntityState()
    entities.observe(events)
    return CardHistory(merged.entries, views, entities)
