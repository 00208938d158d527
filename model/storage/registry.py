"""A registry: a folder of models and rules that never change, a pointer to those in use, and lists.

    models/000007-3f9c1a7e02b4.joblib
    rules/000002.rules
    lists/NAME/000001.change
    current.json        the entries promoted so far and not rolled back, and the rules in force

Every file appears atomically, so readers need no lock, and a writer that is killed leaves the registry whole.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

lazy from filelock import FileLock

from fraudscore.model.decision.card_lists import holds_cards
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import Rule
from fraudscore.model.decision.rules.rule import list_names
from fraudscore.model.errors import FraudscoreError, ModelError
from fraudscore.model.secret import SecretError
from fraudscore.model.storage.list_files import RegistryLists, now_ms
from fraudscore.model.storage.model_file import is_version_1, load, save
from fraudscore.model.storage.pointer import ENTRY_NAME, Pointer, Served, read_pointer, write_pointer
from fraudscore.model.storage.rule_sets import RuleSet, read_rule_set, same_rules, under, write_rule_set
from fraudscore.model.stored import digest, to_plain

log = logging.getLogger(__name__)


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

    def lists(self) -> RegistryLists:
        """A reader of its own for each model, since a worker tries one on another thread while one scores."""
        return RegistryLists(self.folder)

    def pointer(self) -> Pointer:
        """One small read, cheap enough to poll. Other methods take one, to agree with each other."""
        return read_pointer(self._pointer) or Pointer(rules=self.newest_rules())

    def entries(self) -> list[Entry]:
        """Oldest first."""
        if not self._models.is_dir():
            raise ModelError(
                f"{self.folder} is not a registry: `retrain --registry` or `registry add` makes one"
            )
        found = [Entry(path) for path in self._models.iterdir() if re.fullmatch(ENTRY_NAME, path.name)]
        return sorted(found, key=lambda entry: entry.number)

    def promoted(self, pointer: Pointer | None = None) -> list[Entry]:
        """The current entry last, and before it those that `roll_back` would return to."""
        return [Entry(self._models / name) for name in (pointer or self.pointer()).promoted]

    def current(self, pointer: Pointer | None = None) -> Entry | None:
        return next(reversed(self.promoted(pointer)), None)

    def required(self, pointer: Pointer | None = None) -> Entry:
        """The current entry, which must exist."""
        current = self.current(pointer)
        if current is None:
            raise ModelError(f"{self.folder} is not a registry with a promoted model")
        return current

    def in_force(self, pointer: Pointer | None = None) -> Model:
        """The current model under the registry's rules and lists. Its hash is the one that verdicts name."""
        pointer = pointer or self.pointer()
        return self.ruled(self.required(pointer).load(), pointer.rules)

    def as_served(self, name: str) -> Model:
        """The model and rules that gave the verdicts which name this hash."""
        for served in reversed(self.pointer().served):
            if served.model == name:
                return self.ruled(Entry(self._models / served.entry).load(), served.rules)
        return self.ruled(self.find(name).load(), None)

    def ruled(self, model: Model, version: int | None) -> Model:
        """Under that version of the rules, or else its own. A rule that doesn't suit the model is left out.

        Only a worker that has fallen back on an earlier model meets such a rule.
        """
        if version is None:
            return under(model, model.policy.rules, self.lists())
        rules = self.rules_at(version)
        if conflict := rules.conflict(model.kind):
            log.warning("a rule is left out for the model %s: %s", model.hash, conflict)
        return under(model, rules.suiting(model.kind), self.lists())

    def rule_set(self, pointer: Pointer | None = None) -> RuleSet | None:
        """The rules in force. Until the registry has any of its own, they are the current model's."""
        pointer = pointer or self.pointer()
        if pointer.rules is not None:
            return self.rules_at(pointer.rules)
        if not (current := self.current(pointer)):
            return None
        model = current.load()
        return RuleSet.of(model.policy.rules, model.kind, by_hand="rules" in model.provenance.tuned)

    def rules_at(self, version: int) -> RuleSet:
        return read_rule_set(self._rules_path(version))

    def newest_rules(self) -> int | None:
        """What stands in for the pointer's word, if that is lost."""
        stems = (path.stem for path in self.folder.glob("rules/*.rules"))
        return max(map(int, filter(str.isdecimal, stems)), default=None)

    def _rules_path(self, version: int) -> Path:
        return self.folder / "rules" / f"{version:06}.rules"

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
            for folder in (self.folder, self._models, self.folder / "rules", *self.folder.glob("lists/*/")):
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

    def promote(self, entry: Entry, rules: tuple[Rule, ...] | None = None) -> None:
        """The rules in force stay, unless `rules`, which are written for this entry, replace them."""
        promoted = self.promoted()
        self._point_to(promoted if promoted[-1:] == [entry] else [*promoted, entry], rules)

    def roll_back(self) -> Entry:
        """Return to the entry that was current before this one. The rules in force stay."""
        earlier = self.promoted()[:-1]
        if not earlier:
            raise ModelError(f"{self.folder} has no earlier model to roll back to")
        self._point_to(earlier, None)
        return earlier[-1]

    def _point_to(self, promoted: list[Entry], given: tuple[Rule, ...] | None) -> None:
        """The pointer is written last, so the model and the rules change together or not at all."""
        entry, pointer = promoted[-1], self.pointer()
        model, version = entry.load(), pointer.rules
        before = self._readable_rules(pointer, needed=given is None)
        rules = self._kept(entry, model, before) if given is None else RuleSet.of(given, model.kind, True)
        ruled, served = under(model, rules.rules), list(pointer.served)
        if version is None and before and before.rules and before is not rules:
            # Rules that are replaced stay on record, so that an old job doesn't bring them back.
            self._add_rules(before, holds_cards(under(model, before.rules)))
        unchanged = before is not None and digest(to_plain(before)) == digest(to_plain(rules))
        needless = version is None and not (rules.rules or rules.by_hand or model.policy.rules)
        if not needless and (version is None or not unchanged):
            try:
                version = self._add_rules(rules, holds_cards(ruled))
            except SecretError:  # A model of format 1 can go on holding its own.
                if version is not None or rules.by_hand or ruled.hash != model.hash:
                    raise
        if not served or (served[-1].entry, served[-1].rules) != (entry.path.name, version):
            served.append(Served(now_ms(), ruled.hash, entry.path.name, version))
        write_pointer(Pointer([each.path.name for each in promoted], version, served), self._pointer)

    def _readable_rules(self, pointer: Pointer, needed: bool) -> RuleSet | None:
        """A damaged model of format 1 takes its rules with it, and must not stand in a rollback's way."""
        try:
            return self.rule_set(pointer)
        except ModelError as error:
            if needed and pointer.rules is not None:
                raise
            log.warning("the rules that were in force can't be read: %s", error)
            return None

    def _kept(self, entry: Entry, model: Model, rules: RuleSet | None) -> RuleSet:
        """A new model brings its own rules only if none were ever set on purpose."""
        own, pointer = model.policy.rules, self.pointer()
        been_served = {*pointer.promoted, *(each.entry for each in pointer.served)}
        new = all(entry.path.name > name for name in been_served)
        if rules is None:
            return RuleSet.of(own if new or not pointer.served else (), model.kind)
        if own and new and not rules.by_hand:
            return RuleSet.of(own, model.kind)
        if conflict := rules.conflict(model.kind):
            raise ModelError(f"{entry} can't become current: {conflict}. Change that first, with `rules set`")
        if own and new and not same_rules(own, rules.rules):
            log.warning(
                "the rules in force stay, and not those that %s holds: `rules set` changes them", entry
            )
        return rules

    def _add_rules(self, rules: RuleSet, sealed: bool) -> int:
        version = (self.newest_rules() or 0) + 1
        write_rule_set(rules, self._rules_path(version), sealed)
        return version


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
    """The model in a file, a registry's current one, or with DIR@HASH the one that some verdict names."""
    if Path(path).is_dir():
        return Registry(path).in_force()
    folder, _, name = os.fspath(path).rpartition("@")
    if folder and Path(folder).is_dir() and not os.path.exists(path):
        return Registry(folder).as_served(name)
    model = load(path)
    if names := list_names(model.policy.rules):
        log.warning("lists are a registry's, so for the file %s these are empty: %s", path, ", ".join(names))
    return model
