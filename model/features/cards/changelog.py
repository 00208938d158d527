"""Card state as a log of numbered records, for one partition of a compacted topic.

A record holds the updates since the last one, so an event costs its own bytes and not its card's history.
When the log has outgrown the state, a rewrite copies every card into new records, a few with each batch.
The records from before the rewrite are then deleted. docs/transactions.md gives the layout.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Ints, Keys
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.clock import StreamClock
from fraudscore.model.features.cards.retention import ENTRY, MOST_EVENTS, UPDATE, Records
from fraudscore.model.features.cards.state import CardState, joined
from fraudscore.model.features.cards.store import runs

FORMAT = 1
KEY_PREFIX = b"cards/"
# Format, the five fields of Log, the clock's day and count, and the numbers of samples and of updates.
HEADER = struct.Struct("<I5qiHHI")
RECORD_BYTES = 500_000
# Fetching a record takes about as long as restoring this many bytes, so many small ones cause a rewrite too.
RECORD_WEIGHT = 4096
LIGHT_LOG = 256 * 1024
MOST_DELETIONS = 500
RESTORE_BYTES = 4_000_000
NO_REWRITE = -1

Record = tuple[bytes, bytes | None]


@dataclass
class Log:
    """Records from `first` on are needed, and those before `deleted` have a tombstone."""

    first: int = 0
    deleted: int = 0
    weight: int = 0
    rewrite_first: int = NO_REWRITE
    rewrite_weight: int = 0


class StoredCardState(CardState):
    def __init__(self) -> None:
        super().__init__(expire=True)
        self.log = Log()
        self.next_number = 0
        self.to_rewrite: Keys = np.empty(0, np.uint64)
        self._updates: list[Records] = []
        self._entries: list[Records] = []

    def changes(self) -> list[Record]:
        """What has changed since the last call. All of it must be written, in order, in one transaction."""
        if not self._updates:
            return []
        log = self.log
        if log.rewrite_first == NO_REWRITE and log.weight > LIGHT_LOG + 3 * self.store.used_bytes // 2:
            log.rewrite_first, log.rewrite_weight = self.next_number, 0
            self.to_rewrite = self.store.table["card"][self.store.live()]
        if log.rewrite_first != NO_REWRITE:
            self._rewrite(2 * self._weight())
            log.rewrite_weight += self._weight()
        log.weight += self._weight()
        if log.rewrite_first != NO_REWRITE and not len(self.to_rewrite):
            log = self.log = Log(log.rewrite_first, log.deleted, log.rewrite_weight)
        obsolete = range(log.deleted, min(log.first, log.deleted + MOST_DELETIONS))
        log.deleted += len(obsolete)
        return [*self._records(), *((_key(number), None) for number in obsolete)]

    def _update(self, slots: Ints, updates: Records, source: Records, firsts: Ints) -> None:
        super()._update(slots, updates, source, firsts)
        self._updates.append(updates)
        self._entries.append(runs(source, firsts, updates["add"]))

    def _weight(self) -> int:
        return RECORD_WEIGHT + sum(part.nbytes for part in self._updates + self._entries)

    def _rewrite(self, budget: int) -> None:
        """Copy about `budget` bytes of the cards that are still to do."""
        slots = self.store.slots(self.to_rewrite[: budget // (UPDATE.itemsize + ENTRY.itemsize)])
        counts = self.store.table["count"][slots].astype(np.int64)
        slots = slots[: 1 + np.searchsorted((UPDATE.itemsize + ENTRY.itemsize * counts).cumsum(), budget)]
        self.to_rewrite = self.to_rewrite[len(slots) :]
        held = self.store.table[slots]
        updates = np.zeros(len(slots), UPDATE)
        updates["card"], updates["day"], updates["add"] = held["card"], held["day"], held["count"]
        self._updates.append(updates)
        self._entries.append(self.store.entries(slots))

    def _records(self) -> Iterator[Record]:
        log, clock = self.log, self.clock
        samples = struct.pack(f"<{len(clock.samples)}i", *clock.samples)
        for updates, entries in _pieces(joined(self._updates, UPDATE), joined(self._entries, ENTRY)):
            header = HEADER.pack(
                FORMAT, *vars(log).values(), clock.day, clock.seen, len(clock.samples), len(updates)
            )
            yield _key(self.next_number), b"".join((header, samples, updates.data, entries.data))
            self.next_number += 1
        self._updates, self._entries = [], []


def _key(number: int) -> bytes:
    return b"%b%d" % (KEY_PREFIX, number)


def _pieces(updates: Records, entries: Records) -> Iterator[tuple[Records, Records]]:
    while updates.nbytes + entries.nbytes > RECORD_BYTES:
        added = updates["add"][: RECORD_BYTES // UPDATE.itemsize].cumsum()
        sizes = added * ENTRY.itemsize + np.arange(1, len(added) + 1) * UPDATE.itemsize
        fit = np.searchsorted(sizes, RECORD_BYTES, "right")
        yield updates[:fit], entries[: added[fit - 1]]
        updates, entries = updates[fit:], entries[added[fit - 1] :]
    yield updates, entries


class Restorer:
    """Rebuilds a state from its records, in the order of their offsets, however far compaction has got."""

    def __init__(self) -> None:
        self._state = StoredCardState()
        self._unbroken_from = 0
        self._last = b""
        self._numbers: list[int] = []
        self._updates: list[bytes] = []
        self._entries: list[bytes] = []
        self._waiting_bytes = 0

    def feed(self, records: Iterable[tuple[bytes | None, bytes | None]]) -> None:
        """Tombstones, and keys that aren't card state's, are passed over."""
        for key, value in records:
            if value is not None and key is not None and key.startswith(KEY_PREFIX):
                try:
                    self._take(int(key[len(KEY_PREFIX) :]), value)
                except struct.error, ValueError:
                    raise _damaged() from None
                if self._waiting_bytes > RESTORE_BYTES:
                    self._apply()

    def finish(self) -> StoredCardState:
        state = self._state
        if not self._last:
            return state
        self._apply()
        _, *log, day, seen, samples, _ = HEADER.unpack_from(self._last)
        state.log = Log(*log)
        state.clock = StreamClock(
            day, seen, list(struct.unpack_from(f"<{samples}i", self._last, HEADER.size))
        )
        if self._unbroken_from > state.log.first:
            raise FraudscoreError(
                f"card state record {self._unbroken_from - 1} is missing: the state topic must have "
                "cleanup.policy=compact, and no writer but this group's workers"
            )
        table = state.store.table
        # Compaction may have removed the record that dropped a card, and left an older one that mentions it.
        table["count"][table["whole"] < state.log.first] = 0
        state.to_rewrite = table["card"][(table["count"] > 0) & (table["whole"] < state.log.rewrite_first)]
        return state

    def _take(self, number: int, value: bytes) -> None:
        if (version := int.from_bytes(value[:4], "little")) > FORMAT:
            raise FraudscoreError(
                f"card state has format {version}, and this release reads {FORMAT}: upgrade fraudscore"
            )
        *_, samples, updates = HEADER.unpack_from(value)
        start = HEADER.size + 4 * samples
        middle = start + updates * UPDATE.itemsize
        if middle > len(value) or (len(value) - middle) % ENTRY.itemsize:
            raise _damaged()
        if number != self._state.next_number:
            self._unbroken_from = number
        self._state.next_number, self._last = number + 1, value
        self._numbers.append(number)
        self._updates.append(value[start:middle])
        self._entries.append(value[middle:])
        self._waiting_bytes += len(value)

    def _apply(self) -> None:
        updates = np.frombuffer(bytearray().join(self._updates), UPDATE)
        entries = np.frombuffer(bytearray().join(self._entries), ENTRY)
        numbers = np.repeat(self._numbers, [len(part) // UPDATE.itemsize for part in self._updates] or 0)
        self._numbers, self._updates, self._entries, self._waiting_bytes = [], [], [], 0
        keep, add = updates["keep"].astype(np.int64), updates["add"].astype(np.int64)
        # The compiled loops trust these numbers.
        if add.sum() != len(entries) or ((keep < 0) | (add < 0) | (keep + add > MOST_EVENTS)).any():
            raise _damaged()
        store = self._state.store
        slots = store.slots(updates["card"])
        store.apply(slots, updates, entries, add.cumsum() - add)
        store.table["whole"][slots[keep == 0]] = numbers[keep == 0]


def _damaged() -> FraudscoreError:
    return FraudscoreError("the state topic holds a record that is not valid card state")
