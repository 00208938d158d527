"""Named lists of values, each with its whole past, so that it can say what it held at any moment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fraudscore.model.arrays import Bools, Ints, Keys
from fraudscore.model.decision.rules.cells import Cells

FOREVER = 2**62
_BITS_PER_KEY = 16


@dataclass(frozen=True, repr=False)
class Change:
    """From `at`, these values are listed until `until`, whatever came before. Times are in milliseconds.

    So a removal is a change that lasts no time.
    """

    at: int
    until: int
    keys: Keys  # of each value in any letter case, or of its address range
    exact_keys: Keys  # of each as it was written, for cards and locations
    range_bits: Sequence[int] = ()  # the sizes of the ranges among them


class _Index:
    """Keys in order, each with the change that named it. Equal keys are in the order of their changes."""

    def __init__(self) -> None:
        self.keys, self.changes = np.zeros(0, np.uint64), np.zeros(0, np.int32)
        self.covers = 0
        self._filter = np.zeros(0, np.uint8)

    def extend(self, parts: Sequence[Keys]) -> None:
        keys = np.concatenate(parts)
        changes = np.repeat(self.covers + np.arange(len(parts), dtype=np.int32), list(map(len, parts)))
        order = np.argsort(keys, kind="stable")
        keys, changes = keys[order], changes[order]
        places = np.searchsorted(self.keys, keys, "right")
        self.keys, self.changes = np.insert(self.keys, places, keys), np.insert(self.changes, places, changes)
        self.covers += len(parts)
        if len(self._filter) * 8 <= len(self.keys) * _BITS_PER_KEY // 2:
            self._filter = np.zeros(1 << (len(self.keys) * _BITS_PER_KEY // 8).bit_length(), np.uint8)
            keys = self.keys
        np.bitwise_or.at(self._filter, *self._bits(keys))

    def _bits(self, keys: Keys) -> tuple[Any, Any]:
        return (keys.view(np.int64) >> 3) & (len(self._filter) - 1), 1 << (keys.astype(np.uint8) & 7)

    def suspects(self, keys: Keys) -> Ints:
        """The rows that may be listed. Most aren't, and one bit says so at a tenth of a search's cost."""
        places, bits = self._bits(keys)
        return (self._filter.take(places) & bits).astype(np.bool_).nonzero()[0]


class ValueList:
    def __init__(self) -> None:
        self._changes: list[Change] = []
        self._starts = self._ends = np.zeros(0, np.int64)
        self._range_bits: set[int] = set()
        self._indexes = {False: _Index(), True: _Index()}

    def extend(self, changes: Sequence[Change]) -> None:
        self._changes += changes
        self._starts = np.append(self._starts, np.array([change.at for change in changes], np.int64))
        self._ends = np.append(self._ends, np.array([change.until for change in changes], np.int64))
        self._range_bits.update(*(change.range_bits for change in changes))

    def holds(self, cells: Cells, moments: Ints) -> Bools:
        """Whether each cell was on the list at its own moment."""
        if not self._changes:
            return np.zeros(len(moments), np.bool_)
        found = self.listed_by(cells.keys, moments, cells.exact) >= 0
        for bits in () if cells.exact else self._range_bits:
            found |= (self.listed_by(cells.addresses.keys(bits), moments) >= 0) & cells.addresses.valid
        return found

    def listed_by(self, keys: Keys, moments: Ints, exact: bool = False) -> Ints:
        """For each key, the change that had it on the list at its moment, or -1."""
        found, index = np.full(len(keys), -1), self._indexes[exact]
        if fresh := self._changes[index.covers :]:
            index.extend([change.exact_keys if exact else change.keys for change in fresh])
        if not len(index.keys):
            return found
        rows = index.suspects(keys)
        places = np.searchsorted(index.keys, keys[rows], "right") - 1
        # Go back through each key's changes to the latest that had been made by then.
        while (same := (places >= 0) & (index.keys[places] == keys[rows])).any():
            rows, places = rows[same], places[same]
            changes, then = index.changes[places], moments[rows]
            made = self._starts[changes] <= then
            listed = made & (then < self._ends[changes])
            found[rows[listed]] = changes[listed]
            rows, places = rows[~made], places[~made] - 1
        return found


class Lists:
    """Those of a model that is in no registry, which are all empty."""

    now = 0
    """The moment for events that have no time of arrival, such as a file's."""
    fault: str | None = None
    """Why the latest changes couldn't be read."""

    def __getitem__(self, name: str) -> ValueList:
        return ValueList()

    def open(self, names: Iterable[str]) -> None:
        """Read these lists, or raise."""

    def refresh(self) -> None:
        """Take up any changes to the lists that are open. It never raises, and is quick if there are none."""
