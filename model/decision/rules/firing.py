"""Which rules hold for each event of a batch."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints
from fraudscore.model.decision.rules.cells import CategoryCells, Cells, KeyCells, NumberCells
from fraudscore.model.decision.rules.lists import Lists
from fraudscore.model.decision.rules.rule import KEYED, Condition, Rule
from fraudscore.model.events.batch import Cause, Events, Texts, as_list, fingerprints, pick
from fraudscore.model.events.money import currency_code
from fraudscore.model.features.kinds import Kind

# The faults that lie in one field, and leave the others as they were sent.
_OF_ONE_FIELD = {
    Cause.MISSING_FIELD, Cause.INVALID_FIELD, Cause.INVALID_AMOUNT,
    Cause.WRONG_LENGTH, Cause.UNKNOWN_LOCATION, Cause.NO_RATE,
}  # fmt: skip
_PLACEHOLDERS = ("", 0)  # what stands in for an id, card or location that couldn't be read


@dataclass(frozen=True, repr=False)
class RuleInputs:
    """All that conditions read. The arrays have a row for each event, the bad ones too."""

    kind: Kind
    events: Events
    matrix: Floats
    scores: Floats
    lists: Lists = field(default_factory=Lists)
    arrivals: Ints | None = None  # each event meets the lists as they were then. Negative if unknown.
    _cells: dict[str, Cells] = field(default_factory=dict)

    def first(self, rules: Sequence[Rule]) -> Ints:
        """For each event, the index of the first enforced rule that holds, or -1."""
        fired = np.full(len(self.events), -1)
        for index in reversed(range(len(rules))):
            if not rules[index].shadow:
                fired[self.hits(rules[index])] = index
        return fired

    def hits(self, rule: Rule) -> Bools:
        """For an event that can't be scored, a rule holds only if all that it reads could be read."""
        holds = np.ones(len(self.events), np.bool_)
        for name, condition in rule.when.items():
            holds &= self._holds(condition, self._field(name))
        if rule.score:
            holds &= self._holds(rule.score, NumberCells(self.scores))
        if self.events.problems:
            legible = [self._identified, *map(self._legible, rule.fields)]
            holds &= self._good | (np.logical_and.reduce(legible) & (rule.score is None))
        return holds

    def _holds(self, condition: Condition, cells: Cells) -> Bools:
        holds = condition.holds(cells)
        for name, wanted in condition.lists:
            holds &= self.lists[name].holds(cells, self._moments) == wanted
        for test, name in condition.other_fields.items():
            other = self._field(name)
            holds &= other.present & _compared(test, cells, other)
        return holds

    @cached_property
    def _moments(self) -> Ints:
        if self.arrivals is None:
            return np.full(len(self.events), self.lists.now)
        return np.where(self.arrivals < 0, self.lists.now, self.arrivals)

    def _field(self, name: str) -> Cells:
        if name not in self._cells:
            self._cells[name] = self._read(name)
        return self._cells[name]

    def _read(self, name: str) -> Cells:
        events, kind = self.events, self.kind
        if name in events.texts:
            return CategoryCells(events.texts[name])
        if name in kind.position:
            numbers = self.matrix[:, kind.position[name]]
            if events.problems:
                # Of a bad event, only what it says itself is known: not its worth, nor its card's past.
                own = name in kind.columns.numeric and name != kind.columns.amount
                said = events.numbers[:, kind.columns.numeric.index(name)] if own else np.nan
                numbers = np.where(self._good, numbers, np.where(np.isfinite(said), said, np.nan))
            return NumberCells(numbers)
        if (made := events.transactions) and name in KEYED:
            keys = made.cards if name == "card" else made.locations
            return KeyCells(keys, as_list(events.extras.get(name, ())))
        if made and name == "currency":
            named = events.currencies or Texts(np.full(len(events), -1, np.int32), [])
            return CategoryCells(Texts(named.codes, [currency_code(value) for value in named.values]))
        return Cells(as_list(events.extras[name]))

    @cached_property
    def _good(self) -> Bools:
        return self.events.good

    @cached_property
    def _identified(self) -> Bools:
        """The bad events that a verdict could name."""
        problems, found = self.events.problems, np.zeros(len(self.events), np.bool_)
        rows = np.array([row for row in problems if problems[row].reason in _OF_ONE_FIELD], np.int64)
        found[rows] = [each not in _PLACEHOLDERS for each in as_list(pick(self.events.ids, rows))]
        return found

    def _legible(self, name: str) -> Bools:
        """An empty field of a bad event may be the very one that couldn't be read."""
        cells = self._field(name)
        if cells.exact:
            return ~np.isin(cells.keys, fingerprints(_PLACEHOLDERS))
        return cells.present if name in self.kind.position else np.ones(len(self.events), np.bool_)


def _compared(test: str, cells: Cells, other: Cells) -> Bools:
    if test in ("above_field", "below_field"):
        return cells.numbers > other.numbers if test == "above_field" else cells.numbers < other.numbers
    if isinstance(cells, NumberCells) or isinstance(other, NumberCells):
        same = cells.numbers == other.numbers
    else:
        same = np.fromiter(
            map(operator.eq, cells.texts, other.texts, strict=True), np.bool_, len(cells.texts)
        )
    return same == (test == "same_as")
