"""What each event of a batch may see: the events of its card that arrived before it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fraudscore.model.arrays import Floats, Ints, Keys, kernel
from fraudscore.model.events.batch import Events, Transactions, fingerprints
from fraudscore.model.events.money import currency_code
from fraudscore.model.features.cards.retention import (
    CURRENCY_MASK,
    ENTRY,
    LONGEST_SPAN,
    MOST_EVENTS,
    REPEAT_HORIZON,
    RETENTION,
    UPDATE,
    WITNESSES,
    Records,
)
from fraudscore.model.features.cards.store import CardStore

ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1


@dataclass(frozen=True)
class CardHistory:
    """A copy that later events leave alone, and that any number of models can read.

    `views` has a row for each event: where its history starts and stops in `entries`, and where it is itself.
    A bad event has -1 in all three.
    """

    entries: Records
    views: Ints

    def take(self, rows: Ints) -> CardHistory:
        return CardHistory(self.entries, self.views[rows])


@dataclass(frozen=True)
class Arrivals:
    """A batch of transactions, with the id and currency of each folded into a tag."""

    transactions: Transactions
    tags: Keys
    good_rows: Ints

    @classmethod
    def of(cls, events: Events) -> Arrivals:
        assert events.transactions is not None
        tags = fingerprints(events.ids) & ~CURRENCY_MASK
        if events.currencies is not None:
            tags |= events.currencies.spread(list(map(currency_tag, events.currencies.values)), np.uint64(0))
        return cls(events.transactions, tags, np.flatnonzero(events.good))


@dataclass(frozen=True)
class Merged:
    """The entries that some rows see, and the arguments with which `CardStore.apply` remembers those rows."""

    entries: Records
    slots: Ints
    updates: Records
    firsts: Ints


@lru_cache(maxsize=1024)
def currency_tag(name: str) -> np.uint64:
    return max(fingerprints([currency_code(name)])[0] & CURRENCY_MASK, np.uint64(1))


def merge(store: CardStore, arrivals: Arrivals, rows: Ints, views: Ints) -> Merged:
    """Lay each card's stored entries and then its `rows` end to end, and fill in those rows' `views`."""
    batch = arrivals.transactions
    order = store.slots(batch.cards[rows])
    order <<= ROW_BITS
    order |= rows
    order.sort()
    hidden = np.empty(len(rows), np.int64)
    cards, copied = _plan(store.table, store.arena, order, batch.times, hidden)
    entries, updates = np.empty(copied + len(rows), ENTRY), np.zeros(cards, UPDATE)
    slots, firsts = np.empty((2, cards), np.int64)
    columns = batch.times, batch.amounts, batch.locations, arrivals.tags, batch.coordinates
    _merge(store.table, store.arena, order, hidden, *columns, entries, views, slots, updates, firsts)
    return Merged(entries, slots, updates, firsts)


@kernel
def _plan(table: Records, arena: Records, order: Ints, times: Ints, hidden: Ints) -> tuple[int, int]:
    """Count the cards and the entries to copy. A card's first `hidden` are too old for all its rows."""
    cards = copied = position = 0
    while position < len(order):
        slot, earliest = order[position] >> ROW_BITS, times[order[position] & ROW_MASK]
        while position < len(order) and order[position] >> ROW_BITS == slot:
            earliest = min(earliest, times[order[position] & ROW_MASK])
            position += 1
        start, count, old = table[slot]["start"], table[slot]["count"], 0
        while old < count - WITNESSES and arena[start + old]["time"] <= earliest - LONGEST_SPAN:
            old += 1
        hidden[cards] = old
        cards += 1
        copied += count - old
    return cards, copied


@kernel
def _first_like(entries: Records, tag: np.uint64, time: int) -> int:
    """The place of the entry that an event repeats, or the number of entries."""
    for index in range(len(entries)):
        entry = entries[index]
        if entry["tag"] ^ tag <= CURRENCY_MASK and abs(entry["time"] - time) <= REPEAT_HORIZON:
            return index
    return len(entries)


@kernel
def _merge(
    table: Records,
    arena: Records,
    order: Ints,
    hidden: Ints,
    times: Ints,
    amounts: Floats,
    locations: Keys,
    tags: Keys,
    coordinates: Floats,
    entries: Records,
    views: Ints,
    slots: Ints,
    updates: Records,
    firsts: Ints,
) -> None:
    """`order` holds a slot and a row in each number, sorted. Repeats go last, outside any history."""
    position, stop, repeats = 0, 0, len(entries)
    for index in range(len(slots)):
        slot = order[position] >> ROW_BITS
        # The card's kept entries run from `start` to `stop`. Those before `base` are hidden, and stay behind.
        card, base, start = table[slot], stop, stop - hidden[index]
        to_arena = card["start"] - start
        stop = first_new = start + card["count"]
        target, source = entries[base:stop], arena[base + to_arena :]
        for step in range(len(target)):
            target[step] = source[step]
        while position < len(order) and order[position] >> ROW_BITS == slot:
            row = order[position] & ROW_MASK
            position += 1
            first = max(start, base)
            seen = first + _first_like(entries[first:stop], tags[row], times[row])
            if seen < stop:
                own = repeats = repeats - 1
            else:
                own, stop = stop, stop + 1
            entry = entries[own]
            entry["time"], entry["amount"] = times[row], amounts[row]
            entry["location"], entry["tag"] = locations[row], tags[row]
            entry["x"], entry["y"] = coordinates[row, 0], coordinates[row, 1]
            views[row, 0], views[row, 1], views[row, 2] = first, seen, own
            start = max(start, stop - MOST_EVENTS)
            if stop - start > WITNESSES:
                reached = entries[stop - 1]["time"]
                for back in range(2, WITNESSES + 1):
                    reached = min(reached, entries[stop - back]["time"])
                while start < base and arena[start + to_arena]["time"] < reached - RETENTION:
                    start += 1
                while start >= base and entries[start]["time"] < reached - RETENTION:
                    start += 1
        slots[index], firsts[index] = slot, max(start, first_new)
        updates[index]["card"] = card["card"]
        updates[index]["keep"], updates[index]["add"] = firsts[index] - start, stop - firsts[index]
