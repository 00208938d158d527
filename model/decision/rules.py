"""Named conditions that force a verdict. They are data: nothing in them is evaluated as code."""

import math
import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints, Keys
from fraudscore.model.events.batch import Events, Texts, as_list, fingerprints
from fraudscore.model.events.money import currency_code
from fraudscore.model.events.values import folded, text_of
from fraudscore.model.features.kinds import Kind
from fraudscore.model.stored import Stored, require

Member = bool | int | float | str
_COMPARISONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}


class Condition(Stored, frozen=True):
    """Tests on one field, all of which must hold. None holds for an empty or absent field."""

    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    among: tuple[Member, ...] | None = msgspec.field(default=None, name="in")
    not_among: tuple[Member, ...] | None = msgspec.field(default=None, name="not_in")

    def __post_init__(self) -> None:
        require(self.bounds or self._lists, "a condition needs above, at_least, below, at_most, in or not_in")
        short = (isinstance(member, str) or abs(member) < 2**63 for member in self.members)
        require(all(short), "put so long a number in quotes")
        require(all(map(math.isfinite, self.bounds.values())), "a bound must be a finite number")

    @property
    def members(self) -> tuple[Member, ...]:
        return *(self.among or ()), *(self.not_among or ())

    @cached_property
    def bounds(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _COMPARISONS if getattr(self, name) is not None}

    @cached_property
    def _lists(self) -> list[tuple[frozenset[str], bool]]:
        """Each list's members as text, and whether a value should be among them."""
        lists = ((self.among, True), (self.not_among, False))
        return [
            (frozenset(map(text_of, members)), wanted) for members, wanted in lists if members is not None
        ]

    @cached_property
    def _folded_lists(self) -> list[tuple[frozenset[str], bool]]:
        return [(frozenset(map(folded, members)), wanted) for members, wanted in self._lists]

    @cached_property
    def _key_lists(self) -> list[tuple[Keys, bool]]:
        return [(np.sort(fingerprints(list(members))), wanted) for members, wanted in self._lists]

    def on_numbers(self, numbers: Floats) -> Bools:
        holds = self._within_bounds(numbers) & ~np.isnan(numbers)
        for members, wanted in self._lists:
            holds &= np.isin(numbers, _numbers(list(members))) == wanted
        return holds

    def on_texts(self, texts: Texts) -> Bools:
        holds = self._within_bounds(_numbers(texts.values))
        for members, wanted in self._folded_lists:
            holds &= np.array([(folded(value) in members) == wanted for value in texts.values], np.bool_)
        return texts.spread(holds.tolist(), False)

    def on_keys(self, keys: Keys) -> Bools:
        holds = np.ones(len(keys), np.bool_)
        for members, wanted in self._key_lists:
            holds &= (np.searchsorted(members, keys, "right") > np.searchsorted(members, keys)) == wanted
        return holds

    def _within_bounds(self, numbers: Floats) -> Bools:
        holds = np.ones(len(numbers), np.bool_)
        for name, bound in self.bounds.items():
            holds &= _COMPARISONS[name](numbers, bound)
        return holds


class Rule(Stored, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    verdict: Literal["fraud", "not_fraud"]
    when: dict[str, Condition]
    action: Literal["review", "block"] = "block"  # of a fraud verdict, where verdicts carry actions
    salt: str = ""  # of a rule that lists cards, so that they can't be searched for in the model's hash

    def __post_init__(self) -> None:
        require(self.when, "a rule needs a condition")
        for role in ("card", "location"):
            require(role not in self.when or not self.when[role].bounds, f"`{role}` takes only in and not_in")


def extra_fields(rules: Sequence[Rule], kind: Kind) -> list[str]:
    """The fields that the rules read and that the kind doesn't: they must be in `Events.extras`."""
    known = {*kind.names, *kind.rule_fields}
    return sorted({name for rule in rules for name in rule.when} - known)


def first_fired(rules: Sequence[Rule], kind: Kind, events: Events, matrix: Floats) -> Ints:
    """For each event, the index of the first rule whose conditions all hold, or -1."""
    fired = np.full(len(events), -1)
    for index in reversed(range(len(rules))):
        holds = [
            _holds(name, condition, kind, events, matrix) for name, condition in rules[index].when.items()
        ]
        fired[np.logical_and.reduce(holds)] = index
    return fired


def _holds(name: str, condition: Condition, kind: Kind, events: Events, matrix: Floats) -> Bools:
    if name in events.texts:
        return condition.on_texts(events.texts[name])
    if name in kind.position:
        return condition.on_numbers(matrix[:, kind.position[name]])
    if events.transactions and name in ("card", "location"):
        return condition.on_keys(
            events.transactions.cards if name == "card" else events.transactions.locations
        )
    if events.transactions and name == "currency":
        named = events.currencies or Texts(np.full(len(events), -1, np.int32), [])
        return condition.on_texts(Texts(named.codes, [currency_code(value) for value in named.values]))
    return condition.on_texts(Texts.of(list(map(text_of, as_list(events.extras[name])))))


def _numbers(texts: Sequence[str]) -> Floats:
    """NaN for text that is no number."""
    numbers = np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        try:
            numbers[index] = float(text)
        except ValueError:
            continue
    return numbers
