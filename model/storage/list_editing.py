"""Adding to a registry's lists, removing from them, and seeing what they hold."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Bools, Ints, Keys
from fraudscore.model.decision.card_lists import has_card_number
from fraudscore.model.decision.rules.addresses import Range, range_keys
from fraudscore.model.decision.rules.cells import Cells
from fraudscore.model.decision.rules.lists import FOREVER, ValueList
from fraudscore.model.decision.rules.rule import ListName
from fraudscore.model.decision.rules_file import LIST_NAME
from fraudscore.model.errors import UsageError
from fraudscore.model.events.batch import fingerprints
from fraudscore.model.events.values import key_of
from fraudscore.model.secret import Secret
from fraudscore.model.storage.list_files import ListFolder, StoredChange, now_ms
from fraudscore.model.storage.registry import Registry
from fraudscore.model.wording import iso_time

# A change is dated this far ahead, and more for a long one, so that its file is there before it applies.
LEAD_MS = 250
_VALUES_PER_MS = 1000
_SPACED_CARD = re.compile(r"\d{4}([ -]\d{1,6}){2,4}")


def masked(value: str) -> str:
    """The last third, and at most four characters."""
    return "***" + value[len(value) - min(4, len(value) // 3) :].replace("\n", " ")


def list_names(registry: Registry) -> list[str]:
    registry.entries()
    return sorted({path.parent.name for path in registry.folder.glob("lists/*/*.change")})


@dataclass(frozen=True, repr=False)
class Entries:
    """Values as a list keeps them, in the order of their keys."""

    keys: Keys
    exact_keys: Keys
    masks: list[str]
    range_bits: Sequence[int] = ()

    @classmethod
    def of(cls, values: Sequence[str]) -> Entries:
        """A card number that is written in groups stands for its plain digits too."""
        spaced = (each for each in filter(_SPACED_CARD.fullmatch, values) if has_card_number([each]))
        values = list(dict.fromkeys(chain(map(key_of, values), (re.sub(r"\D", "", each) for each in spaced))))
        keys, ranges = Cells(values).keys, {}
        for row, value in enumerate(values):
            try:
                if found := Range.of(value):
                    ranges[row] = found
            except ValueError as error:
                raise UsageError(f"value {row + 1:,}: {error}") from None
        keys[list(ranges)] = range_keys(list(ranges.values()))
        order, sizes = np.argsort(keys), sorted({each.bits for each in ranges.values()})
        return cls(keys[order], fingerprints(values)[order], [masked(values[row]) for row in order], sizes)


class ListEditor:
    def __init__(self, registry: Registry, name: str) -> None:
        try:
            msgspec.convert(name, ListName)
        except msgspec.ValidationError:
            raise UsageError(f"NAME must be {LIST_NAME}") from None
        if has_card_number([name]):
            raise UsageError("the list's name holds a card number: the name comes first, and then the values")
        registry.entries()
        self._registry, self._files = registry, ListFolder(registry.folder, name)

    def add(self, entries: Entries, days: float | None = None, note: str = "") -> None:
        """Returns when the change applies. A value that is there already takes this expiry and note."""
        self._write(entries, FOREVER if days is None else round(days * 86_400_000), note)

    def remove(self, entries: Entries, note: str = "") -> int:
        """Remove them in any letter case, and return how many values that was."""
        keys, exact_keys, _ = self._past
        rows = np.flatnonzero(self._current & np.isin(keys, entries.keys))
        if len(rows):
            self._write(Entries(keys[rows], exact_keys[rows], self._masks(rows)), 0, note)
        return len(rows)

    def holds(self, values: Sequence[str]) -> list[bool]:
        """Whether each is listed now, itself or by a range that it lies in."""
        now = np.full(len(values), self._now)
        found = self._list.holds(Cells(values), now)
        for row, value in enumerate(values):
            keys = Entries.of([value]).keys
            found[row] |= (self._list.listed_by(keys, np.full(len(keys), self._now)) >= 0).any()
        return found.tolist()

    def __len__(self) -> int:
        return int(self._current.sum())

    def newest(self, most: int) -> list[dict[str, Any]]:
        rows = np.flatnonzero(self._current)[::-1][:most]
        changes = [self._stored[number] for number in self._past[2][rows].tolist()]
        return [
            {"value": mask, "added": iso_time(change.at), "until": _end(change), "note": change.note}
            for mask, change in zip(self._masks(rows), changes, strict=True)
        ]

    def changes(self) -> list[dict[str, Any]]:
        return [
            {"at": iso_time(each.at), "change": "add" if each.until > each.at else "remove"}
            | {"values": len(each.keys) // 8, "until": _end(each), "note": each.note}
            for each in self._stored
        ]

    def _write(self, entries: Entries, lasts_ms: int, note: str) -> None:
        if has_card_number([note]):
            raise UsageError("the note holds a card number, and `list show` prints notes")
        keys, exact_keys = (each.astype("<u8").tobytes() for each in (entries.keys, entries.exact_keys))
        masks = "\n".join(entries.masks).encode()
        with self._registry.locked():
            secret = self._secret()
            at = now_ms() + LEAD_MS + len(entries.keys) // _VALUES_PER_MS
            until = min(at + lasts_ms, FOREVER)
            change = StoredChange(at, until, note, keys, exact_keys, list(entries.range_bits), masks)
            self._files.append(change, secret)
        time.sleep(max(at + 1 - now_ms(), 0) / 1000)

    def _secret(self) -> Secret:
        """It must open the earlier changes, or no worker could read both them and this one."""
        for name in list_names(self._registry)[:1]:
            files = ListFolder(self._registry.folder, name)
            files.read([min(files.numbers()[-3:], key=lambda number: files.path(number).stat().st_size)])
        return Secret.for_writing()

    @cached_property
    def _stored(self) -> list[StoredChange]:
        return self._files.read(self._files.numbers())

    @cached_property
    def _now(self) -> int:
        """Another writer's change may be about to apply."""
        return max([now_ms(), *(each.at for each in self._stored)])

    @cached_property
    def _list(self) -> ValueList:
        values = ValueList()
        values.extend([each.change for each in self._stored])
        return values

    @cached_property
    def _past(self) -> tuple[Keys, Keys, Ints]:
        """Both keys of each value that any change named, and that change."""
        changes, none = [each.change for each in self._stored], np.zeros(0, np.uint64)
        return (
            np.concatenate([none, *(each.keys for each in changes)]),
            np.concatenate([none, *(each.exact_keys for each in changes)]),
            np.repeat(np.arange(len(changes)), [len(each.keys) for each in changes]),
        )

    @cached_property
    def _current(self) -> Bools:
        """Which of `_past` are on the list."""
        _, exact_keys, changes = self._past
        order, current = (
            np.argsort(exact_keys),
            np.zeros(len(changes), np.bool_),
        )  # In order, searches are quick.
        listed_by = self._list.listed_by(exact_keys[order], np.full(len(order), self._now), exact=True)
        current[order] = listed_by == changes[order]
        return current

    def _masks(self, rows: Ints) -> list[str]:
        every = b"\n".join(each.masks for each in self._stored).split(b"\n")
        return [every[row].decode() for row in rows.tolist()]


def _end(change: StoredChange) -> str | None:
    return iso_time(change.until) if change.at < change.until < FOREVER else None
