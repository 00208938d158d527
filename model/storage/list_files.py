"""A registry's lists. Each change is a file of its own, sealed with the secret, and never rewritten.

    lists/bad-addresses/000003.change

So adding one value to a long list writes one small file, and a reader looks only for the next number.
"""

import logging
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from fraudscore.model.atomic import replacing
from fraudscore.model.decision.rules.lists import Change, Lists, ValueList
from fraudscore.model.errors import FraudscoreError, ModelError
from fraudscore.model.secret import Secret

log = logging.getLogger(__name__)

FORMAT = b"fraudscore list 2\n"
_RELIST_MS = 5000


class StoredChange(msgspec.Struct, forbid_unknown_fields=True):
    at: int
    until: int
    note: str
    keys: bytes
    exact_keys: bytes
    range_bits: list[int]
    masks: bytes  # a line for each value. The values themselves are not kept.

    @property
    def change(self) -> Change:
        keys, exact_keys = (np.frombuffer(each, "<u8") for each in (self.keys, self.exact_keys))
        return Change(self.at, self.until, keys, exact_keys, self.range_bits)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class ListFolder:
    def __init__(self, registry: Path, name: str) -> None:
        self.name, self.folder = name, registry / "lists" / name

    def numbers(self) -> list[int]:
        try:
            names = os.listdir(self.folder)
        except FileNotFoundError:
            return []
        return sorted(int(name.partition(".")[0]) for name in names if re.fullmatch(r"\d{6,}\.change", name))

    def path(self, number: int) -> Path:
        return self.folder / f"{number:06}.change"

    def read(self, numbers: Iterable[int]) -> list[StoredChange]:
        changes, secret, what = [], None, f"the list {self.name}"
        for path in map(self.path, numbers):
            secret, data = secret or Secret.for_reading(what), memoryview(path.read_bytes())
            if data[: len(FORMAT)] != FORMAT:
                raise ModelError(f"{path} is damaged, or was written by a newer release of fraudscore")
            try:
                opened = secret.unseal(data[len(FORMAT) :], FORMAT, what)
                changes.append(msgspec.msgpack.decode(opened, type=StoredChange))
            except ValueError:
                raise ModelError(f"{path} is damaged: restore it, or delete it to drop that change") from None
        return changes

    def append(self, change: StoredChange, secret: Secret) -> None:
        """The registry's lock must be held."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.path(max(self.numbers(), default=0) + 1)) as file:
            file.write(FORMAT + secret.seal(msgspec.msgpack.encode(change), FORMAT))


class _Followed:
    def __init__(self, files: ListFolder) -> None:
        self.values, self._files, self._last = ValueList(), files, 0
        self.catch_up()

    def catch_up(self) -> None:
        numbers = [number for number in self._files.numbers() if number > self._last]
        self.values.extend([stored.change for stored in self._files.read(numbers)])
        self._last = max(numbers, default=self._last)
        self.next_path = str(self._files.path(self._last + 1))


class RegistryLists(Lists):
    def __init__(self, registry: Path) -> None:
        self._registry = registry
        self._open: dict[str, _Followed] = {}
        self.now, self._retry_at = now_ms(), 0

    def __getitem__(self, name: str) -> ValueList:
        self.open([name])
        return self._open[name].values

    def open(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._open:
                self._open[name] = _Followed(ListFolder(self._registry, name))

    def refresh(self) -> None:
        self.now = now_ms()
        thorough, fault = self.now >= self._retry_at, None
        for followed in self._open.values():
            # Now and then the folder is listed too, in case a number was skipped or a share cached its lack.
            if thorough or (not self.fault and os.access(followed.next_path, os.F_OK)):
                try:
                    followed.catch_up()
                except (FraudscoreError, OSError) as error:
                    fault = str(error)
        if fault and fault != self.fault:
            log.error("a list stays as it was, because its latest change can't be read: %s", fault)
        if thorough or fault:
            self.fault, self._retry_at = fault, self.now + _RELIST_MS
