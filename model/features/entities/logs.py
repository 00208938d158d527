"""A sorted log of entries for each key, all in one array. Any type of entry has a `time` and a `tag`."""

import secrets
from typing import Any

import numpy as np

from fraudscore.model.arrays import Bools, Codes, Ints, Keys, kernel
from fraudscore.model.features.basics import Records

EDGES = 6
HEAD = np.dtype(
    [
        ("key", np.uint64),
        ("start", np.int64),
        ("read_to", np.int64),  # the last reader saw what was dated before this
        ("count", np.int32),
        ("room", np.int32),
        ("summed", np.int32),  # how many entries have valid running totals
        ("rates", np.int32),  # which rates those were made with
        ("edges", np.int32, EDGES),  # where the last searches ended, and the next ones begin
    ]
)
FREE = -1
LAST_TAG = 2**63 - 1
_LOW_HALF = 2**32 - 1
# Nobody who chooses values can then make them all fall in one part of the index.
_SCATTER = np.uint64(secrets.randbits(64) | 1)


class Logs:
    """A key's slot is its place in `heads`, which says where in `entries` its log lies."""

    def __init__(self, entry: np.dtype[np.void]) -> None:
        self.heads: Records = np.zeros(0, HEAD)
        self.entries: Records = np.zeros(0, entry)
        self.size = 0
        self._end = 0
        self._index: Codes = np.full(1, FREE, np.int32)

    @property
    def nbytes(self) -> int:
        return self.heads.nbytes + self.entries.nbytes + self._index.nbytes

    def slots(self, keys: Keys) -> Codes:
        """A key that is new gets an empty log."""
        if self.size + len(keys) > len(self.heads):
            self._hold(self.heads[: self.size], len(keys))
        slots = np.empty(len(keys), np.int32)
        self.size = _find(self._index, self.heads, self.size, _SCATTER, keys, slots)
        return slots

    def add(self, slots: Codes, new: Records, memory: int) -> Bools:
        """Put in those of `new`, which is sorted, that the logs lack. Gives which a reader has missed."""
        order = np.sort(slots.astype(np.int64) << 32 | np.arange(len(slots)))
        late = np.zeros(len(new), np.bool_)
        order = order[: _keep_new(self.heads, self.entries, order, new, memory, late)]
        if self._end + (needed := _room_needed(self.heads, order)) > len(self.entries):
            self._repack(needed)
        self._end = _merge(self.heads, self.entries, self._end, order, new)
        return late

    def places(self) -> Ints:
        """Where in `entries` there is one."""
        heads = self.heads[: self.size]
        counts = heads["count"].astype(np.int64)
        return np.repeat(heads["start"] - counts.cumsum() + counts, counts) + np.arange(counts.sum())

    def keep(self, spans: Ints) -> Codes:
        """Drop what is dated outside these ranges, and the keys left empty. Gives each slot's successor."""
        heads = self.heads[: self.size]
        _trim(heads, self.entries, spans)
        alive = heads["count"] > 0
        self._hold(heads[alive], 0)
        self._repack(0)
        return (alive.cumsum() - 1).astype(np.int32)

    def _hold(self, heads: Records, more: int) -> None:
        self.size, self.heads = len(heads), np.zeros(3 * (len(heads) + more) // 2, HEAD)
        self.heads[: self.size].view(np.uint8)[:] = heads.view(np.uint8)
        self._index = np.full(2 << len(self.heads).bit_length(), FREE, np.int32)
        keys = np.ascontiguousarray(heads["key"])
        _find(self._index, self.heads, 0, _SCATTER, keys, np.empty(self.size, np.int32))

    def _repack(self, more: int) -> None:
        """Close the holes that logs left as they grew and moved."""
        heads = self.heads[: self.size]
        entries = np.empty(2 * (int(heads["room"].sum()) + more), self.entries.dtype)
        self._end, self.entries = _pack(heads, self.entries, entries), entries


@kernel
def seek(entries: Records, start: int, count: int, time: int, tag: int, guess: int) -> int:
    """How many of a log's entries are at or before (time, tag). It is quick if `guess` is near."""
    if not count or entries[start]["time"] > time:
        return 0
    if entries[start + count - 1]["time"] < time:
        return count
    low, high, step = 0, count, 1
    probe = min(max(guess, 0), count - 1)
    while low < high:
        entry = entries[start + probe]
        if entry["time"] < time or (entry["time"] == time and entry["tag"] <= tag):
            low, probe = probe + 1, probe + step
        else:
            high, probe = probe, probe - step
        step = min(2 * step, count)
        if not low <= probe < high:
            probe, step = (low + high) // 2, count
    return low


@kernel
def _find(index: Codes, heads: Records, size: int, scatter: np.uint64, keys: Keys, slots: Codes) -> int:
    mask = len(index) - 1
    for row in range(len(keys)):
        slots[row] = np.int64(keys[row] * scatter >> np.uint64(33)) & mask
    for row in range(len(keys)):
        place = np.int64(slots[row])
        while index[place] != FREE and heads[index[place]]["key"] != keys[row]:
            place = (place + 1) & mask
        if index[place] == FREE:
            index[place], heads[size]["key"] = size, keys[row]
            size += 1
        slots[row] = index[place]
    return size


@kernel
def _keep_new(heads: Records, entries: Records, order: Ints, new: Records, memory: int, late: Bools) -> int:
    """`order` holds a slot and a row of `new` in each number. Those that are no copies move to its front."""
    kept, last_slot, last_time, last_tag = 0, FREE, 0, 0
    for position in range(len(order)):
        slot, row = order[position] >> 32, order[position] & _LOW_HALF
        head, time, tag = heads[slot], new[row]["time"], new[row]["tag"]
        copy = slot == last_slot and time == last_time and tag == last_tag
        last_slot, last_time, last_tag = slot, time, tag
        before = seek(entries, head["start"], head["count"], time, tag, head["count"])
        if before and not copy:
            nearest = entries[head["start"] + before - 1]
            copy = nearest["time"] == time and nearest["tag"] == tag
        if not copy:
            late[row] = 0 < head["read_to"] - time <= memory
            order[kept] = order[position]
            kept += 1
    return kept


@kernel
def _run_end(order: Ints, first: int) -> int:
    stop = first
    while stop < len(order) and order[stop] >> 32 == order[first] >> 32:
        stop += 1
    return stop


@kernel
def _room_needed(heads: Records, order: Ints) -> int:
    needed = first = 0
    while first < len(order):
        head, stop = heads[order[first] >> 32], _run_end(order, first)
        count = head["count"] + stop - first
        needed += 3 * count // 2 if count > head["room"] else 0
        first = stop
    return needed


@kernel
def _merge(heads: Records, entries: Records, end: int, order: Ints, new: Records) -> int:
    """Each log is merged from its end, so entries that come in order move no others."""
    first = 0
    old: Any
    while first < len(order):
        head, stop = heads[order[first] >> 32], _run_end(order, first)
        old, count = np.int64(head["count"]), head["count"] + stop - first
        if count > head["room"]:
            for index in range(old):
                entries[end + index] = entries[head["start"] + index]
            head["start"], head["room"] = end, 3 * count // 2
            end += head["room"]
        start, head["count"] = head["start"], count
        for position in range(stop - 1, first - 1, -1):
            entry, shift = new[order[position] & _LOW_HALF], position - first
            before = seek(entries, start, old, entry["time"], entry["tag"], old)
            for index in range(start + old - 1, start + before - 1, -1):
                entries[index + shift + 1] = entries[index]
            entries[start + before + shift], old = entry, before
        head["summed"], first = min(head["summed"], old), stop
    return end


@kernel
def _trim(heads: Records, entries: Records, spans: Ints) -> None:
    for head in heads:
        start, count = head["start"], 0
        for index in range(start, start + head["count"]):
            for span in range(len(spans)):
                if spans[span, 0] <= entries[index]["time"] < spans[span, 1]:
                    entries[start + count] = entries[index]
                    count += 1
                    break
        if count < head["count"]:
            head["count"], head["room"], head["summed"] = count, min(head["room"], 3 * count // 2), 0


@kernel
def _pack(heads: Records, source: Records, target: Records) -> int:
    end = 0
    for head in heads:
        for index in range(head["count"]):
            target[end + index] = source[head["start"] + index]
        head["start"] = end
        end += head["room"]
    return end
