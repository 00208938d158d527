"""The user's own fields that a model takes as features."""

from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Bools, Floats
from fraudscore.model.events.batch import Cause, Events, reject
from fraudscore.model.events.fields import Fields, Paths
from fraudscore.model.events.json_schema import CATEGORY, NUMBER, Schema, add_field
from fraudscore.model.events.money import Money
from fraudscore.model.events.values import folded
from fraudscore.model.features.feature import Feature
from fraudscore.model.stored import Stored, require
from fraudscore.model.wording import money, short_number


class Columns(Stored, frozen=True):
    """An event's own fields that are features: the numeric ones, then the categories.

    A category's value in the matrix is its place in `categories[name]`, and NaN if empty or unseen.
    """

    numeric: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = {}
    amount: str | None = None  # the numeric column that is money, in the features kind
    required: tuple[str, ...] = ()  # never empty in training: an event may say null, but not leave one out
    entities: tuple[str, ...] = ()  # what cards share, such as an address; their values are no features

    def __post_init__(self) -> None:
        require(len(set(self.names)) == len(self.names), "a column's name is repeated")
        require(self.amount is None or self.amount in self.numeric, "the amount must be a numeric column")
        require(set(self.required) <= set(self.names), "a required column is not among the columns")

    @cached_property
    def names(self) -> list[str]:
        return [*self.numeric, *sorted(self.categories)]

    @cached_property
    def features(self) -> list[Feature]:
        return [
            Feature.of_column(name, money if name == self.amount else short_number) for name in self.names
        ]

    @cached_property
    def _is_required(self) -> Bools:
        return np.isin(self.names, self.required)

    @cached_property
    def _codes(self) -> list[tuple[str, dict[str, float]]]:
        return [
            (name, {folded(value): float(code) for code, value in enumerate(self.categories[name])})
            for name in self.names[len(self.numeric) :]
        ]

    def empty(self, events: Events) -> Bools:
        """(events, columns): where there is no value."""
        categories = (events.texts[name].codes < 0 for name in self.names[len(self.numeric) :])
        return np.column_stack([np.isnan(events.numbers), *categories])

    def reject_left_out(self, events: Events, fields: Fields) -> None:
        """A null is a missing value. A field that is left out may be one that was renamed by mistake."""
        if not self.required:
            return
        doubtful = np.flatnonzero(self.empty(events)[:, self._is_required].any(axis=1))
        for row, names in fields.left_out(self.required, doubtful).items():
            if names:
                detail = f"the feature `{names[0]}` is missing; send null where it has no value"
                reject(fields.problems, [row], Cause.MISSING_FIELD, detail)

    def add_to_schema(self, schema: Schema, paths: Paths) -> None:
        for name in self.names:
            flat = [path for path in paths[name] if path[0] != "features" or len(path) == 1]
            add_field(schema, flat, NUMBER if name in self.numeric else CATEGORY, name in self.required)

    def matrix(self, events: Events, rates: Money) -> Floats:
        """May be `events.numbers` itself, so don't write to it."""
        numbers = events.numbers if self.numeric else np.empty((len(events), 0))
        if self.amount and events.currencies:
            numbers = numbers.copy()
            numbers[:, self.numeric.index(self.amount)] *= rates.rates_of(events.currencies, len(events))
        categories = [
            events.texts[name].spread(
                [codes.get(folded(value), np.nan) for value in events.texts[name].values],
                codes.get("", np.nan),  # A model that learned `NULL` as a value has that for empty.
            )
            for name, codes in self._codes
        ]
        return np.ascontiguousarray(np.column_stack([numbers, *categories]) if categories else numbers)
