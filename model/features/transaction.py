"""The transaction kind of model: single card transactions, seen beside their card's and location's past."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.events import values
from fraudscore.model.events.batch import Cause, Events, Transactions, reject
from fraudscore.model.events.fields import Fields, Paths
from fraudscore.model.events.json_schema import KEY, NUMBER, TIME, Schema, add_field, amount
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.features import CARD_NAMES, Valued, card_features
from fraudscore.model.features.cards.history import CardHistory
from fraudscore.model.features.cards.known_fraud import LOCATION_NAMES, KnownFraud
from fraudscore.model.features.cards.places import Places, cluster_names, travel_names
from fraudscore.model.features.feature import Feature
from fraudscore.model.features.kind import Kind
from fraudscore.model.stored import require


class TransactionKind(Kind, frozen=True, tag="transaction"):
    """`locations` holds only those with coordinates. Without any there are no clusters or distances."""

    name: ClassVar[str] = "transaction"
    required_roles: ClassVar[tuple[str, ...]] = ("card", "time", "location", "amount")
    optional_roles: ClassVar[tuple[str, ...]] = ("currency", "latitude", "longitude")
    rule_fields: ClassVar[tuple[str, ...]] = ("card", "location", "currency")
    keeps_cards: ClassVar[bool] = True

    known: KnownFraud
    locations: Locations | None = None
    clusters: Ints | None = None  # each location's cluster, from 0

    def __post_init__(self) -> None:
        require((self.locations is None) == (self.clusters is None), "locations and clusters go together")
        if self.locations is not None and self.clusters is not None:
            count = len(self.locations)
            require(count and self.clusters.shape == (count,), "each location needs a cluster")
            require(self.clusters.min() >= 0 and self.k <= count, "a cluster is out of range")
            require(np.isfinite(self.locations.coordinates).all(), "a clustered location needs coordinates")

    @cached_property
    def features(self) -> list[Feature]:
        travel = [] if self.locations is None else travel_names(self.locations.geographic)
        before = map(self._apart_from_columns, [*CARD_NAMES, *LOCATION_NAMES])
        after = map(self._apart_from_columns, [*travel, *self.cluster_names])
        return [*map(Feature.of_column, before), *self.columns.features, *map(Feature.of_column, after)]

    @property
    def known_as_of(self) -> int:
        return self.known.as_of

    def complete(self, events: Events, fields: Fields) -> Events:
        cards = fields.keys("card")
        times = values.times(fields.column("time"), fields.name("time"), fields.problems)
        locations = fields.keys("location")
        amounts = fields.numbers("amount", Cause.INVALID_AMOUNT)
        missing = np.flatnonzero(np.isnan(amounts))
        reject(fields.problems, missing, Cause.MISSING_FIELD, f"`{fields.name('amount')}` is missing")
        coordinates = np.column_stack([fields.numbers("latitude"), fields.numbers("longitude")])
        self.columns.reject_left_out(events, fields)
        return replace(events, transactions=Transactions(cards, times, locations, amounts, coordinates))

    def add_to_schema(self, schema: Schema, paths: Paths, minor_units: bool) -> None:
        required = {"card": KEY, "time": TIME, "location": KEY, "amount": amount(minor_units, refunds=True)}
        for name, value in required.items():
            add_field(schema, paths[name], value, required=True)
        for path in *paths["latitude"], *paths["longitude"]:
            add_field(schema, [path], NUMBER, required=False)
        self.columns.add_to_schema(schema, paths)

    def amounts(self, events: Events, money: Money) -> Floats:
        assert events.transactions is not None
        return events.transactions.amounts * money.rates_of(events.currencies, len(events))

    def _apart_from_columns(self, name: str) -> str:
        """A user's column keeps its name, even if one of ours has it too."""
        while name in self.columns.names:
            name = f"computed_{name}"
        return name

    @property
    def cluster_names(self) -> list[str]:
        """The last features, which come from the cluster sums."""
        return cluster_names(self.k) if self.k else []

    @cached_property
    def _places(self) -> Places | None:
        return (
            None if self.locations is None or self.clusters is None else Places(self.locations, self.clusters)
        )

    def matrix(self, events: Events, money: Money, history: CardHistory | None = None) -> Floats:
        if events.transactions is None or history is None or len(history.views) != len(events):
            raise ValueError("transactions need the history that CardState.admit gave for them")
        out = np.zeros((len(events), len(self.names)))
        valued = Valued.of(history, money)
        card_features(*valued, out)
        self.known.fill(events.transactions.locations, events.transactions.times, out, len(CARD_NAMES))
        start = len(CARD_NAMES) + len(LOCATION_NAMES)
        stop = start + len(self.columns.names)
        if self.columns.names:
            out[:, start:stop] = self.columns.matrix(events, money)
        if self._places is not None:
            self._places.fill(history.entries, valued, out, stop)
        return out

    def older_rows(self, events: Events) -> int:
        assert events.transactions is not None
        return int(np.count_nonzero(events.good & (events.transactions.times < self.known.as_of)))
