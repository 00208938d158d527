"""A registry: a folder of models that never change, and a pointer to the one in use.

    models/000007-3f9c1a7e02b4.joblib
    current.json        the entries promoted so far and not rolled back; the last is current

Every file appears atomically, so readers need no lock, and a writer that is killed leaves the registry whole.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
lazy from filelock import FileLock

from fraudscore.model.atomic import replacing
from fraudscore.model.decision.card_lists import holds_cards
from fraudscore.model.decision.model import Model
from fraudscore.model.errors import FraudscoreError, ModelError
from fraudscore.model.storage.model_file import is_version_1, load, save

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
_NAME = r"\d{6,}-[0-9a-f]+\.joblib"


class _Version(msgspec.Struct):
    format_version: int


class _Pointer(_Version):
    promoted: list[Annotated[str, msgspec.Meta(pattern=f"^{_NAME}$")]]


@dataclass(frozen=True)
class Entry:
    path: Path

    @property
    def number(self) -> int:
        return int(self.path.stem.partition("-")[0])

    @property
    def hash(self) -> str:
        return self.path.stem.partition("-")[2]

    def load(self) -> Model:
        model = load(self.path)
        if model.hash != self.hash:
            raise ModelError(f"{self.path} holds the model {model.hash}, not the one that its name says")
        return model

    def __str__(self) -> str:
        return f"entry {self.number} (model {self.hash})"


class Registry:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._models = self.folder / "models"
        self._pointer = self.folder / "current.json"

    def entries(self) -> list[Entry]:
        """Oldest first."""
        if not self._models.is_dir():
            raise ModelError(
                f"{self.folder} is not a registry: `retrain --registry` or `registry add` makes one"
            )
        found = [Entry(path) for path in self._models.iterdir() if re.fullmatch(_NAME, path.name)]
        return sorted(found, key=lambda entry: entry.number)

    def promoted(self) -> list[Entry]:
        """The current entry last, and before it those that `roll_back` would return to."""
        try:
            text = self._pointer.read_bytes()
            version = msgspec.json.decode(text, type=_Version).format_version
            if version > FORMAT_VERSION:
                raise ModelError(
                    f"{self._pointer} has the newer format version {version}: upgrade fraudscore"
                )
            return [Entry(self._models / name) for name in msgspec.json.decode(text, type=_Pointer).promoted]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ModelError(f"can't read {self._pointer}: {error.strerror}") from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ModelError(
                f"{self._pointer} is damaged ({error}): delete it, and promote a model"
            ) from None

    def current(self) -> Entry | None:
        """One small read, cheap enough to poll."""
        return next(reversed(self.promoted()), None)

    def required(self) -> Entry:
        """The current entry, which must exist."""
        current = self.current()
        if current is None:
            raise ModelError(f"{self.folder} is not a registry with a promoted model")
        return current

    def find(self, name: str | None) -> Entry:
        """The entry with this number, or the newest whose hash begins with `name`, or the newest of all."""
        entries = self.entries()
        name = name or str(entries[-1].number if entries else 1)
        found = [
            entry for entry in entries if name.isdecimal() and len(name) <= 6 and entry.number == int(name)
        ]
        found = found or [
            entry for entry in entries if len(name) >= 4 and entry.hash.startswith(name.lower())
        ]
        if len({entry.hash for entry in found}) != 1:
            raise ModelError(f"{name} names no single model of {self.folder}: see `fraudscore registry list`")
        return found[-1]

    @contextmanager
    def locked(self) -> Iterator[Writer]:
        """Wait for other writers. The system frees the lock of a process that dies."""
        self._models.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            for folder in (self.folder, self._models):
                for abandoned in folder.glob(".*.partial"):
                    abandoned.unlink()
            for entry in self.entries():
                _seal_if_old(entry)
            yield Writer(self.folder)


class Writer(Registry):
    """A registry whose lock is held."""

    def add(self, model: Model) -> Entry:
        number = max((entry.number for entry in self.entries()), default=0) + 1
        entry = Entry(self._models / f"{number:06}-{model.hash}.joblib")
        _store(model, entry)
        return entry

    def promote(self, entry: Entry) -> None:
        entry.load()
        if entry != self.current():
            self._point_to([*self.promoted(), entry])

    def roll_back(self) -> Entry:
        """Return to the entry that was current before this one."""
        earlier = self.promoted()[:-1]
        if not earlier:
            raise ModelError(f"{self.folder} has no earlier model to roll back to")
        earlier[-1].load()
        self._point_to(earlier)
        return earlier[-1]

    def _point_to(self, promoted: list[Entry]) -> None:
        pointer = _Pointer(FORMAT_VERSION, [entry.path.name for entry in promoted])
        with replacing(self._pointer) as file:
            file.write(msgspec.json.format(msgspec.json.encode(pointer)) + b"\n")


def _store(model: Model, entry: Entry, mode: int = 0o444) -> None:
    save(model, entry.path)
    entry.path.chmod(entry.path.stat().st_mode & mode)


def _seal_if_old(entry: Entry) -> None:
    """The model and its hash stay the same. A failure must not stand in the way of, say, a rollback."""
    try:
        if is_version_1(entry.path) and holds_cards(model := entry.load()):
            _store(model, entry, entry.path.stat().st_mode)
            log.warning("%s held cards as written. It is sealed now, so workers need the same secret", entry)
    except (FraudscoreError, OSError) as error:
        log.warning("%s is of format 1, and any cards that it holds stay as written: %s", entry, error)


def open_model(path: str | os.PathLike[str]) -> Model:
    """The model in a file, or a registry's current one."""
    return Registry(path).required().load() if Path(path).is_dir() else load(path)
