"""Many cards' entries in two flat arrays: a hash table of cards, and an arena that holds a run for each."""

import secrets

import numpy as np

from fraudscore.model.arrays import Ints, Keys, kernel
from fraudscore.model.features.cards.retention import ENTRY, Records

# A card's entries are arena[start : start + count], and may grow up to `limit`. `day` is the stream's clock
# at its last update, and `whole` numbers the stored record that last held all its entries.
SLOT = np.dtype(
    [
        ("card", "u8"),
        ("whole", "i8"),
        ("start", "i4"),
        ("limit", "i4"),
        ("day", "i4"),
        ("count", "i2"),
        ("taken", "?"),
    ],
    align=True,
)
FEWEST_SLOTS = 1024
SPARE_ENTRIES = 4096


class CardStore:
    def __init__(self) -> None:
        self.table = np.zeros(FEWEST_SLOTS, SLOT)
        self.arena = np.zeros(SPARE_ENTRIES, ENTRY)
        self._taken = 0
        self._top = 0
        # Unknown outside, so that nobody can choose cards that all collide.
        self._multiplier = np.uint64(secrets.randbits(64) | 1)

    @property
    def used_bytes(self) -> int:
        """The entries' size, counting the gaps between runs."""
        return self._top * ENTRY.itemsize

    def live(self) -> Ints:
        """The slots of cards that have entries."""
        return np.flatnonzero(self.table["count"])

    def slots(self, cards: Keys) -> Ints:
        """Find each card's slot, or give it an empty one. Slots hold until the next call."""
        if 4 * (self._taken + len(cards)) > 3 * len(self.table):
            self._rehash(len(cards))
        slots = np.empty(len(cards), np.int64)
        self._taken += _claim(self.table, self._multiplier, np.ascontiguousarray(cards), slots)
        return slots

    def entries(self, slots: Ints) -> Records:
        return runs(self.arena, self.table["start"][slots], self.table["count"][slots])

    def apply(self, slots: Ints, updates: Records, source: Records, firsts: Ints) -> None:
        """Make the updates in order. The entries that each adds begin at its place in `firsts`."""
        done = 0
        while True:
            done, self._top = _apply(self.table, self.arena, self._top, slots, updates, source, firsts, done)
            if done == len(updates):
                return
            self._pack()

    def _rehash(self, room: int) -> None:
        kept = self.table[self.live()]
        self.table = np.zeros(max(FEWEST_SLOTS, 1 << (3 * (len(kept) + room) // 2).bit_length()), SLOT)
        self._taken = 0
        self.table[self.slots(kept["card"])] = kept

    def _pack(self) -> None:
        """Close the gaps between runs, and leave an eighth more free. Nothing is held twice."""
        slots = self.live()
        by_start = np.sort(self.table["start"][slots].astype(np.int64) << 32 | slots) & 0xFFFFFFFF
        self._top = _slide_down(self.table, self.arena, by_start)
        self.arena.resize(self._top + self._top // 8 + SPARE_ENTRIES, refcheck=False)


def runs(source: Records, starts: Ints, counts: Ints) -> Records:
    """The runs of entries, end to end."""
    joined = np.empty(counts.sum(), ENTRY)
    _join_runs(source, starts.astype(np.int64), counts.astype(np.int64), joined)
    return joined


@kernel
def _join_runs(source: Records, starts: Ints, counts: Ints, joined: Records) -> None:
    top = 0
    for run in range(len(starts)):
        for step in range(counts[run]):
            joined[top + step] = source[starts[run] + step]
        top += counts[run]


@kernel
def _slide_down(table: Records, arena: Records, slots: Ints) -> int:
    top = 0
    for slot in slots:
        card = table[slot]
        start = card["start"]
        for step in range(card["count"]):
            arena[top + step] = arena[start + step]
        card["start"] = top
        top += card["limit"] - start
        card["limit"] = top
    return top


@kernel
def _claim(table: Records, multiplier: np.uint64, cards: Keys, slots: Ints) -> int:
    mask = len(table) - 1
    claimed = 0
    for row in range(len(cards)):
        slot = np.int64((cards[row] * multiplier) >> np.uint64(32)) & mask
        while table[slot]["taken"] and table[slot]["card"] != cards[row]:
            slot = (slot + 1) & mask
        if not table[slot]["taken"]:
            table[slot]["taken"] = True
            table[slot]["card"] = cards[row]
            claimed += 1
        slots[row] = slot
    return claimed


@kernel
def _apply(
    table: Records,
    arena: Records,
    top: int,
    slots: Ints,
    updates: Records,
    source: Records,
    firsts: Ints,
    done: int,
) -> tuple[int, int]:
    """Stops early when the arena is full. Gives the number of updates made, and the arena's new top."""
    for index in range(done, len(updates)):
        card, update = table[slots[index]], updates[index]
        keep = min(update["keep"], card["count"])
        start = card["start"] + card["count"] - keep
        count = keep + update["add"]
        # An empty card's run may have been packed away.
        if count and (not card["count"] or start + count > card["limit"]):
            limit = top + count + count // 4 + 1
            if limit > len(arena):
                return index, top
            for step in range(keep):
                arena[top + step] = arena[start + step]
            start, top = top, limit
            card["limit"] = limit
        for step in range(update["add"]):
            arena[start + keep + step] = source[firsts[index] + step]
        card["start"] = start
        card["count"] = count
        card["day"] = update["day"]
    return len(updates), top
