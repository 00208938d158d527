"""A rule and its conditions, as they are stored."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Annotated, Literal

import msgspec
import numpy as np

from fraudscore.model.arrays import Bools, Keys
from fraudscore.model.decision.rules.addresses import Range, range_keys
from fraudscore.model.decision.rules.cells import Cells, Members, folded_texts
from fraudscore.model.features.kinds import Kind
from fraudscore.model.stored import Stored, require

Member = bool | int | float | str
ListName = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][\w.-]{0,63}\Z")]
KEYED = ("card", "location")  # the roles that a batch holds as fingerprints
_COMPARISONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}
FIELD_TESTS = ("same_as", "differs_from", "above_field", "below_field")


class Condition(Stored, frozen=True):
    """Tests on one field, all of which must hold. Only `present = false` holds for an empty field."""

    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    among: tuple[Member, ...] | None = msgspec.field(default=None, name="in")
    not_among: tuple[Member, ...] | None = msgspec.field(default=None, name="not_in")
    ranges: bool = False  # whether members may be address ranges. In format 1 they were only text.
    in_list: ListName | None = None
    not_in_list: ListName | None = None
    starts_with: tuple[Member, ...] | None = None
    ends_with: tuple[Member, ...] | None = None
    present: bool | None = None
    same_as: str | None = None
    differs_from: str | None = None
    above_field: str | None = None
    below_field: str | None = None

    def __post_init__(self) -> None:
        require(self.tests, "a condition needs a test, such as above, in or in_list")
        short = (isinstance(member, str) or abs(member) < 2**63 for member in self.members)
        require(all(short), "put so long a number in quotes")
        require(all(map(math.isfinite, self.bounds.values())), "a bound must be a finite number")

    @cached_property
    def tests(self) -> dict[str, object]:
        """Those that are set, by the names that people write."""
        pairs = zip(self.__struct_encode_fields__, msgspec.structs.astuple(self), strict=True)
        return {name: value for name, value in pairs if value is not None and name != "ranges"}

    @property
    def members(self) -> tuple[Member, ...]:
        parts = self.among, self.not_among, self.starts_with, self.ends_with
        return tuple(member for part in parts for member in part or ())

    @cached_property
    def bounds(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _COMPARISONS if name in self.tests}

    @cached_property
    def other_fields(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in FIELD_TESTS if name in self.tests}

    @cached_property
    def lists(self) -> list[tuple[str, bool]]:
        """Each list's name, and whether a value should be on it."""
        return [(name, on) for name, on in ((self.in_list, True), (self.not_in_list, False)) if name]

    @cached_property
    def _sets(self) -> list[tuple[Members, dict[int, Keys], bool]]:
        """The members, their ranges' keys by size, and whether a value should be among them."""
        sets = []
        for written, wanted in ((self.among, True), (self.not_among, False)):
            if written is not None:
                members = Members(written)
                ranges = list(filter(None, map(Range.of, members.texts))) if self.ranges else []
                sizes = {each.bits for each in ranges}
                by_size = {bits: range_keys([each for each in ranges if each.bits == bits]) for bits in sizes}
                sets.append((members, by_size, wanted))
        return sets

    @cached_property
    def _affixes(self) -> list[tuple[Callable[[str, tuple[str, ...]], bool], tuple[str, ...]]]:
        tests = (str.startswith, self.starts_with), (str.endswith, self.ends_with)
        # An affix is part of a value, so "10.0" is not the number 10.
        return [
            (test, tuple(each.casefold() if type(each) is str else folded_texts([each])[0] for each in given))
            for test, given in tests
            if given is not None
        ]

    def holds(self, cells: Cells) -> Bools:
        """By the tests that need neither a list nor another field."""
        holds = ~cells.present if self.present is False else cells.present.copy()
        for name, bound in self.bounds.items():
            holds &= _COMPARISONS[name](cells.numbers, bound)
        for members, ranges, wanted in self._sets:
            found = cells.among(members)
            for bits, keys in () if cells.exact else ranges.items():
                found |= np.isin(cells.addresses.keys(bits), keys) & cells.addresses.valid
            holds &= found == wanted
        for test, affixes in self._affixes:
            holds &= np.fromiter(map(test, cells.texts, repeat(affixes)), np.bool_, len(holds))
        return holds


class Rule(Stored, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    verdict: Literal["fraud", "not_fraud"]
    when: dict[str, Condition]
    action: Literal["review", "block"] = "block"  # of a fraud verdict, where verdicts carry actions
    salt: str = ""  # of a rule that lists cards, so that they can't be searched for in the model's hash
    score: Condition | None = None  # on the model's score. In `when`, that name is a field's.
    shadow: bool = False  # it is named on the verdict, and decides nothing

    def __post_init__(self) -> None:
        require(self.when or self.score, "a rule needs a condition")
        for role in KEYED:
            require(role not in self.when or not self.when[role].bounds, f"`{role}` can't be given a bound")

    @cached_property
    def place(self) -> str:
        """How messages name it. One that was just read from a file knows its line."""
        return f"the rule {self.name!r}"

    @property
    def conditions(self) -> list[Condition]:
        return [*self.when.values(), *filter(None, [self.score])]

    @cached_property
    def fields(self) -> set[str]:
        return {*self.when, *(name for each in self.conditions for name in each.other_fields.values())}


def extra_fields(rules: Sequence[Rule], kind: Kind) -> list[str]:
    """The fields that the rules read and that the kind doesn't: they must be in `Events.extras`."""
    known = {*kind.names, *(set(kind.rule_fields) - (_spelled_out(rules) & set(KEYED)))}
    return sorted({name for rule in rules for name in rule.fields} - known)


def fields_read(rules: Sequence[Rule]) -> list[str]:
    """All that `extra_fields` could give for any model, when the names aren't yet tied to one."""
    return sorted(
        {name for rule in rules for name in rule.fields}.union(KEYED if _spelled_out(rules) else ())
    )


def _spelled_out(rules: Sequence[Rule]) -> set[str]:
    """The fields for which a fingerprint won't do."""
    return {
        field
        for rule in rules
        for name, each in rule.when.items()
        if each.starts_with or each.ends_with or each.other_fields
        for field in (name, *each.other_fields.values())
    }


def list_names(rules: Sequence[Rule]) -> list[str]:
    return sorted({name for rule in rules for each in rule.conditions for name, _ in each.lists})
