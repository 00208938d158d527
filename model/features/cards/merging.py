"""Joining a batch to its cards' stored entries: what each event sees, and what its card then forgets."""

from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Floats, Ints, Keys, kernel
from fraudscore.model.features.cards.clock import Horizon
from fraudscore.model.features.cards.history import ROW_BITS, ROW_MASK, Arrivals
from fraudscore.model.features.cards.retention import (
    AHEAD,
    CURRENCY_MASK,
    ENTRY,
    LATENESS,
    LONGEST_SPAN,
    MOST_EVENTS,
    NEWEST,
    REPEAT_HORIZON,
    RESERVE,
    RETENTION,
    UPDATE,
    WITNESSES,
    Records,
)
from fraudscore.model.features.cards.store import CardStore

THINNED = NEWEST + RESERVE
AGES = 2**48  # longer than any two times lie apart


@dataclass(frozen=True)
class Merged:
    """The entries that some rows see, and the arguments with which `CardStore.apply` remembers those rows."""

    entries: Records
    slots: Ints
    updates: Records
    firsts: Ints


def merge(
    store: CardStore, arrivals: Arrivals, rows: Ints, views: Ints, horizon: Horizon, most_kept: int
) -> Merged:
    """Lay each card's stored entries and then its `rows` end to end, and fill in those rows' `views`."""
    batch = arrivals.transactions
    order = store.slots(batch.cards[rows])
    order <<= ROW_BITS
    order |= rows
    order.sort()
    hidden = np.empty(len(rows), np.int64)
    cards, room = _plan(store.table, store.arena, order, batch.times, most_kept, hidden)
    entries, updates = np.empty(room, ENTRY), np.zeros(cards, UPDATE)
    slots, firsts = np.empty((2, cards), np.int64)
    columns = (
        batch.times,
        batch.amounts,
        batch.locations,
        arrivals.tags,
        batch.coordinates,
        arrivals.categories,
    )
    limits, out = (*horizon, most_kept), (entries, views, slots, updates, firsts)
    stop, repeats = _merge(store.table, store.arena, order, hidden, *columns, limits, *out)
    if unused := repeats - stop:
        entries[stop:-unused] = entries[repeats:]
        views[rows[views[rows, 2] >= repeats], 2] -= unused
    return Merged(entries[: room - unused], slots, updates, firsts)


@kernel
def _plan(
    table: Records, arena: Records, order: Ints, times: Ints, most_kept: int, hidden: Ints
) -> tuple[int, int]:
    """Count the cards, and the most entries needed. A card's first `hidden` are too old for all its rows."""
    cards, room, position = 0, len(order), 0
    while position < len(order):
        slot, earliest, began = order[position] >> ROW_BITS, times[order[position] & ROW_MASK], position
        while position < len(order) and order[position] >> ROW_BITS == slot:
            earliest = min(earliest, times[order[position] & ROW_MASK])
            position += 1
        start, count, old = table[slot]["start"], table[slot]["count"], 0
        excess = count + position - began - most_kept
        if excess >= 0:
            room += THINNED * (1 + excess // (most_kept - THINNED))
        while (
            excess < 0 and old < count - WITNESSES and arena[start + old]["time"] <= earliest - LONGEST_SPAN
        ):
            old += 1
        hidden[cards] = old
        cards += 1
        room += count - old
    return cards, room


@kernel
def _beyond_cap(history: Records, time: int) -> int:
    """How many of the first entries an event doesn't see, because it has as many later ones as it may."""
    places = MOST_EVENTS
    for index in range(len(history) - 1, 0, -1):
        places -= -AHEAD <= time - history[index]["time"] < LONGEST_SPAN
        if not places:
            return index
    return 0


@kernel
def _first_like(entries: Records, tag: np.uint64, time: int) -> int:
    """The place of the entry that an event repeats, or the number of entries."""
    for index in range(len(entries)):
        entry = entries[index]
        if entry["tag"] ^ tag <= CURRENCY_MASK and abs(entry["time"] - time) <= REPEAT_HORIZON:
            return index
    return len(entries)


@kernel
def _thin(full: Records, home: int, thinned: Records) -> None:
    """The reserve goes to what led up to a long jump, then to a short one, and then to the latest.

    A run of wrong dates may jump too, so among equals it goes to those dated near the first entry or `home`.
    """
    older = len(full) - NEWEST
    costs, before_long, before_short = np.empty(older, np.int64), MOST_EVENTS, MOST_EVENTS
    for index in range(len(full) - 2, -1, -1):
        time = full[index]["time"]
        step = abs(full[index + 1]["time"] - time)
        before_long = 0 if step > LATENESS else before_long + 1
        before_short = 0 if step > AHEAD else before_short + 1
        cost = min(abs(time - full[0]["time"]), abs(time - home)) + (0 if before_long < MOST_EVENTS else AGES)
        if index < older:
            costs[index] = (cost if before_short < MOST_EVENTS else 3 * AGES - index) * older + index
    dearest, kept = np.sort(costs)[RESERVE - 1], 0
    for index in range(len(full)):
        if index >= older or costs[index] <= dearest:
            thinned[kept] = full[index]
            kept += 1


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
    categories: Keys,
    limits: tuple[int, int, int, int, int],
    entries: Records,
    views: Ints,
    slots: Ints,
    updates: Records,
    firsts: Ints,
) -> tuple[int, int]:
    """`order` holds a slot and a row in each number, sorted.

    Repeats go last, outside any history. Gives where the histories stop, and where the repeats begin.
    """
    over_after, over_before, home, wrong_after, most_kept = limits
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
        # No entry before `recent` is dated after `passed`.
        recent, passed = base, -AGES
        while position < len(order) and order[position] >> ROW_BITS == slot:
            row = order[position] & ROW_MASK
            position += 1
            time = times[row]
            recent = max(start, base if passed > time - LONGEST_SPAN else recent)
            passed = passed if recent > max(start, base) else -AGES
            while recent < stop and entries[recent]["time"] <= time - LONGEST_SPAN:
                recent, passed = recent + 1, max(passed, entries[recent]["time"])
            first = recent + (_beyond_cap(entries[recent:stop], time) if stop - recent > MOST_EVENTS else 0)
            seen = first + _first_like(entries[first:stop], tags[row], time)
            if seen < stop:
                own = repeats = repeats - 1
            else:
                own, stop = stop, stop + 1
            entry = entries[own]
            entry["time"], entry["amount"], entry["categories"] = time, amounts[row], categories[row]
            entry["location"], entry["tag"] = locations[row], tags[row]
            entry["x"], entry["y"] = coordinates[row, 0], coordinates[row, 1]
            views[row, 0], views[row, 1], views[row, 2] = first, seen, own
            if stop - start > WITNESSES and over_after < over_before:
                reached = entries[stop - 1]["time"]
                for back in range(2, WITNESSES + 1):
                    reached = min(reached, entries[stop - back]["time"])
                # Card and stream must both have moved on. A wrong date goes with what arrived after it.
                for old in range(start, stop if reached < wrong_after else start):
                    dated = arena[old + to_arena]["time"] if old < base else entries[old]["time"]
                    if over_after <= dated < min(over_before, reached - RETENTION):
                        start = old + 1
                    elif dated < wrong_after:
                        break
            if stop - start == most_kept:
                _thin(entries[start:stop], home, entries[stop:])
                base = start = first_new = stop
                stop += THINNED
        slots[index], firsts[index] = slot, max(start, first_new)
        updates[index]["card"] = card["card"]
        updates[index]["keep"], updates[index]["add"] = firsts[index] - start, stop - firsts[index]
    return stop, repeats
