"""The summary and features kinds of model: how events become the matrix that a detector sees."""

from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Codes, Floats, Ints, kernel
from fraudscore.model.events.batch import Events
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.events.values import folded
from fraudscore.model.stored import Stored, require
lazy from fraudscore.model.features.cards.state import CardHistory


class Columns(Stored, frozen=True):
    """An event's own fields that are features: the numeric ones, then the categories.

    A category's value in the matrix is its place in `categories[name]`, and NaN if empty or unseen.
    """

    numeric: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = {}
    amount: str | None = None  # the numeric column that is money, in the features kind
    required: tuple[str, ...] = ()  # never empty in training: an event may say null, but not leave one out

    def __post_init__(self) -> None:
        require(len(set(self.names)) == len(self.names), "a column's name is repeated")
        require(self.amount is None or self.amount in self.numeric, "the amount must be a numeric column")
        require(set(self.required) <= set(self.names), "a required column is not among the columns")

    @cached_property
    def names(self) -> list[str]:
        return [*self.numeric, *sorted(self.categories)]

    @cached_property
    def _codes(self) -> list[tuple[str, dict[str, float]]]:
        return [
            (name, {folded(value): float(code) for code, value in enumerate(self.categories[name])})
            for name in self.names[len(self.numeric) :]
        ]

    def matrix(self, events: Events, money: Money) -> Floats:
        """May be `events.numbers` itself, so don't write to it."""
        numbers = events.numbers if self.numeric else np.empty((len(events), 0))
        if self.amount and events.currencies:
            numbers = numbers.copy()
            numbers[:, self.numeric.index(self.amount)] *= money.rates_of(events.currencies, len(events))
        categories = [
            events.texts[name].spread(
                [codes.get(folded(value), np.nan) for value in events.texts[name].values], np.nan
            )
            for name, codes in self._codes
        ]
        return np.ascontiguousarray(np.column_stack([numbers, *categories]) if categories else numbers)


class Kind(Stored, frozen=True, kw_only=True, tag_field="kind"):
    columns: Columns = Columns()

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def names(self) -> list[str]:
        """The features' names, in the matrix's order. Those of `columns` keep their own names."""
        raise NotImplementedError

    def matrix(self, events: Events, money: Money, history: CardHistory | None = None) -> Floats:
        """(events, features), C-ordered. NaN is a missing value. Bad rows hold anything."""
        raise NotImplementedError

    def amounts(self, events: Events, money: Money) -> Floats | None:
        """What each event is worth in the base currency, where the kind knows."""
        if events.transactions:
            amounts = events.transactions.amounts
        elif events.spend:
            amounts = np.bincount(events.spend.rows, events.spend.amounts, len(events)).astype(np.float64)
        elif self.columns.amount:
            amounts = events.numbers[:, self.columns.numeric.index(self.columns.amount)]
        else:
            return None
        return amounts * money.rates_of(events.currencies, len(events))


class FeaturesKind(Kind, frozen=True, tag="features"):
    """The detector sees the event's columns."""

    @property
    def names(self) -> list[str]:
        return self.columns.names

    def matrix(self, events: Events, money: Money, history: CardHistory | None = None) -> Floats:
        return self.columns.matrix(events, money)


class SummaryKind(Kind, frozen=True, tag="summary"):
    """The detector sees the spend in each cluster of locations."""

    locations: Locations
    clusters: Ints  # each location's cluster, from 0

    def __post_init__(self) -> None:
        require(self.clusters.shape == (len(self.locations),), "each location needs a cluster")
        require(len(self.clusters), "a summary needs locations")
        require(self.clusters.min() >= 0 and self.k <= len(self.clusters), "a cluster is out of range")
        require(not self.columns.names, "a summary has no further columns")

    @cached_property
    def k(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def names(self) -> list[str]:
        return [f"cluster_{cluster}" for cluster in range(self.k)]

    def matrix(self, events: Events, money: Money, history: CardHistory | None = None) -> Floats:
        assert events.spend is not None
        sums = np.zeros((len(events), self.k))
        _add_spend(events.spend.rows, events.spend.locations, events.spend.amounts, self.clusters, sums)
        if events.currencies:
            sums *= money.rates_of(events.currencies, len(events))[:, None]
        return sums


@kernel
def _add_spend(rows: Codes, locations: Codes, amounts: Floats, clusters: Ints, sums: Floats) -> None:
    for entry in range(len(rows)):
        sums[rows[entry], clusters[locations[entry]]] += amounts[entry]
