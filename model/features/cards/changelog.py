"""Card state as a log of numbered records, for one partition of a compacted topic.

A record holds the updates since the last one, so an event costs its own bytes and not its card's history.
When the log has outgrown the state, a rewrite copies every card into new records, a few with each batch.
The records from before the rewrite are then deleted.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from fraudscore.model.arrays import Ints, Keys
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards import record_format
from fraudscore.model.features.cards.record_format import NO_REWRITE, Change, Log
from fraudscore.model.features.cards.retention import ENTRY, UPDATE, Records
from fraudscore.model.features.cards.state import CardState, joined
from fraudscore.model.features.cards.store import runs
from fraudscore.model.secret import Secret
from fraudscore.model.stored import require

KEY_PREFIX = b"cards/"
RECORD_BYTES = 500_000
# Fetching a record takes about as long as restoring this many bytes, so many small ones cause a rewrite too.
RECORD_WEIGHT = 4096
LIGHT_LOG = 256 * 1024
MOST_DELETIONS = 500
RESTORE_BYTES = 4_000_000
MIGRATION_BYTES = 4_000_000

Record = tuple[bytes, bytes | None]


class StoredCardState(CardState):
    def __init__(self) -> None:
        super().__init__(expire=True)
        self.log = Log()
        self.next_number = 0
        self.first_sealed = 0  # Records before this one are of format 1.
        self.secret: Secret | None = None
        self.to_rewrite: Keys = np.empty(0, np.uint64)
        self._updates: list[Records] = []
        self._entries: list[Records] = []

    @property
    def migrating(self) -> bool:
        """Whether an unsealed record lacks its tombstone. There are changes until none does."""
        return self.log.deleted < self.first_sealed

    def changes(self) -> list[Record]:
        """What has changed since the last call. All of it must be written, in order, in one transaction."""
        if not self._updates and not self.migrating:
            return []
        log = self.log
        heavy = log.rewrite_first == NO_REWRITE and log.weight > LIGHT_LOG + 3 * self.store.used_bytes // 2
        if heavy or max(log.first, log.rewrite_first) < self.first_sealed:
            log.rewrite_first, log.rewrite_weight = self.next_number, 0
            self.to_rewrite = self.store.table["card"][self.store.live()]
        if log.rewrite_first != NO_REWRITE:
            self._rewrite(2 * self._weight() + self.migrating * MIGRATION_BYTES)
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
        self.secret = self.secret or Secret.for_writing()
        for updates, entries in _pieces(joined(self._updates, UPDATE), joined(self._entries, ENTRY)):
            key, change = _key(self.next_number), Change(self.log, self.clock, updates.data, entries.data)
            yield key, record_format.encode(key, change, self.secret)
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
        self._numbers: list[int] = []
        self._updates: list[memoryview] = []
        self._entries: list[memoryview] = []
        self._waiting_bytes = 0

    def feed(self, records: Iterable[tuple[bytes | None, bytes | None]]) -> None:
        """Tombstones, and keys that aren't card state's, are passed over."""
        for key, value in records:
            if value is not None and key is not None and key.startswith(KEY_PREFIX):
                with _reporting_damage():
                    self._take(key, value)
                    if self._waiting_bytes > RESTORE_BYTES:
                        self._apply()

    def finish(self) -> StoredCardState:
        state = self._state
        if not state.next_number:
            return state
        with _reporting_damage():
            self._apply()
            record_format.check_position(state.log, state.clock, state.next_number)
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

    def _take(self, key: bytes, value: bytes) -> None:
        state, number = self._state, int(key[len(KEY_PREFIX) :])
        require(0 <= number < 2**62, "key")
        if sealed := record_format.is_sealed(value):
            state.secret = state.secret or Secret.for_reading(record_format.WHAT)
        else:
            state.first_sealed = number + 1
        change = record_format.decode(key, value, state.secret if sealed else None)
        if number != state.next_number:
            self._unbroken_from = number
        state.next_number, state.log, state.clock = number + 1, change.log, change.clock
        self._numbers.append(number)
        self._updates.append(change.updates)
        self._entries.append(change.entries)
        self._waiting_bytes += len(value)

    def _apply(self) -> None:
        updates = np.frombuffer(bytearray().join(self._updates), UPDATE)
        entries = np.frombuffer(bytearray().join(self._entries), ENTRY)
        numbers = np.repeat(self._numbers, [len(part) // UPDATE.itemsize for part in self._updates] or 0)
        self._numbers, self._updates, self._entries, self._waiting_bytes = [], [], [], 0
        record_format.check_content(updates, entries)
        store, add, whole = self._state.store, updates["add"].astype(np.int64), updates["keep"] == 0
        slots = store.slots(updates["card"])
        store.apply(slots, updates, entries, add.cumsum() - add)
        store.table["whole"][slots[whole]] = numbers[whole]


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise FraudscoreError("the state topic holds a record that is not valid card state") from None
