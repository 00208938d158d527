"""The transaction kind of model: single card transactions, seen beside their card's and location's past."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import ClassVar, Literal

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.events.batch import Cause, Events, Transactions, reject
from fraudscore.model.events.fields import Fields, Paths
from fraudscore.model.events.json_schema import CATEGORY as TEXT
from fraudscore.model.events.json_schema import KEY, NUMBER, TIME, Schema, add_field, amount
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.history import CardHistory, remembered
from fraudscore.model.features.cards.retention import HOUR
from fraudscore.model.features.entities.declarations import known_of_entity, of_entities
from fraudscore.model.features.feature import Feature
from fraudscore.model.features.kind import Kind
from fraudscore.model.features.transaction.declarations import (
    CATEGORY,
    CLUSTERS,
    KNOWN_FRAUD,
    LOCAL_HOUR,
    SEQUENCE,
    TOTALS,
    TRAVEL_ON_EARTH,
    TRAVEL_ON_PLANE,
    cluster_spend,
    of_category,
)
from fraudscore.model.features.transaction.habits import Habits
from fraudscore.model.features.transaction.known_fraud import LOCATION, KnownFraud, known_group, table_keys
from fraudscore.model.features.transaction.places import Places
from fraudscore.model.features.transaction.sequence import fill_sequence
from fraudscore.model.features.transaction.totals import Valued, fill_totals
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
    feature_set: Literal[1, 2] = 1  # The second adds the card's sequence and the local hour.
    zoned: bool = False  # whether times had offsets from UTC in training
    medians: dict[
        str, Floats
    ] = {}  # For each category column that has features, its values' usual purchases.
    known_by_entity: dict[str, KnownFraud] = {}

    def __post_init__(self) -> None:
        require(
            set(self.known_by_entity) <= set(self.columns.entities) - {LOCATION},
            "known fraud needs its entity",
        )
        categories = self.columns.categories
        require(
            set(self.medians) <= set(remembered(categories)), "cards don't remember a column with medians"
        )
        for column, medians in self.medians.items():
            require(medians.shape == (len(categories[column]),), "each category needs a median")
        require((self.locations is None) == (self.clusters is None), "locations and clusters go together")
        if self.locations is not None and self.clusters is not None:
            count = len(self.locations)
            require(count and self.clusters.shape == (count,), "each location needs a cluster")
            require(self.clusters.min() >= 0 and self.k <= count, "a cluster is out of range")
            require(np.isfinite(self.locations.coordinates).all(), "a clustered location needs coordinates")

    @property
    def _geographic(self) -> bool:
        return self.locations is not None and self.locations.geographic

    @cached_property
    def _groups(self) -> dict[str, Sequence[Feature]]:
        """The features that are computed together, in the matrix's order."""
        geographic, later = self._geographic, self.feature_set > 1
        travel = TRAVEL_ON_EARTH if geographic else TRAVEL_ON_PLANE
        return {
            "totals": TOTALS,
            "known": KNOWN_FRAUD,
            "columns": self.columns.features,
            "sequence": SEQUENCE if later else (),
            "habits": [feature for column in sorted(self.medians) for feature in of_category(column)],
            "entities": of_entities(self.columns.entities),
            **{
                known_group(name): known_of_entity(name, KNOWN_FRAUD) for name in sorted(self.known_by_entity)
            },
            "local": [LOCAL_HOUR] if later and (geographic or self.zoned) else (),
            "travel": travel if self.k else (),
            "clusters": [*CLUSTERS, *map(cluster_spend, range(self.k))] if self.k else (),
        }

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each group's columns in the matrix."""
        edges = accumulate(map(len, self._groups.values()), initial=0)
        return dict(zip(self._groups, starmap(slice, pairwise(edges)), strict=True))

    @cached_property
    def features(self) -> list[Feature]:
        """A user's column keeps its name, even if one of ours has it too."""
        features, taken = [], set(self.columns.names)
        for group, members in self._groups.items():
            for feature in members:
                while group != "columns" and feature.name in taken:
                    feature = replace(feature, name=f"computed_{feature.name}")
                features.append(feature)
                taken.add(feature.name)
        return features

    @cached_property
    def tables(self) -> dict[str, KnownFraud]:
        return {LOCATION: self.known, **self.known_by_entity}

    @property
    def known_as_of(self) -> int:
        return self.known.as_of

    def complete(self, events: Events, fields: Fields) -> Events:
        cards = fields.keys("card")
        times, offsets = fields.times("time")
        locations = fields.keys("location")
        amounts = fields.numbers("amount", Cause.INVALID_AMOUNT)
        missing = np.flatnonzero(np.isnan(amounts))
        reject(fields.problems, missing, Cause.MISSING_FIELD, f"`{fields.name('amount')}` is missing")
        coordinates = np.column_stack([fields.numbers("latitude"), fields.numbers("longitude")])
        self.columns.reject_left_out(events, fields)
        return replace(
            events, transactions=Transactions(cards, times, locations, amounts, coordinates, offsets)
        )

    def add_to_schema(self, schema: Schema, paths: Paths, minor_units: bool) -> None:
        required = {"card": KEY, "time": TIME, "location": KEY, "amount": amount(minor_units, refunds=True)}
        for name, value in required.items():
            add_field(schema, paths[name], value, required=True)
        for path in *paths["latitude"], *paths["longitude"]:
            add_field(schema, [path], NUMBER, required=False)
        for name in set(self.columns.entities).difference(self.fields):
            add_field(schema, paths[name][:1], TEXT, required=False)
        self.columns.add_to_schema(schema, paths)

    def amounts(self, events: Events, money: Money) -> Floats:
        assert events.transactions is not None
        return events.transactions.amounts * money.rates_of(events.currencies, len(events))

    @property
    def cluster_names(self) -> list[str]:
        """The last features, which come from the cluster sums."""
        return self.names[self.spans["clusters"]]

    @cached_property
    def _habits(self) -> dict[str, Habits]:
        categories = self.columns.categories
        return {name: Habits(name, categories[name], self.medians[name]) for name in sorted(self.medians)}

    @cached_property
    def _places(self) -> Places | None:
        return (
            None if self.locations is None or self.clusters is None else Places(self.locations, self.clusters)
        )

    def matrix(self, events: Events, money: Money, history: CardHistory | None = None) -> Floats:
        if events.transactions is None or history is None or len(history.views) != len(events):
            raise ValueError("transactions need the history that CardState.admit gave for them")
        out = np.zeros((len(events), len(self.names)))
        valued, spans = Valued.of(history, money), self.spans
        fill_totals(*valued, out)
        for name, keys in table_keys(events).items():
            if name in self.tables:
                self.tables[name].fill(keys, events.transactions.times, out, spans[known_group(name)].start)
        if self.columns.names:
            out[:, spans["columns"]] = self.columns.matrix(events, money)
        if self._groups["sequence"]:
            fill_sequence(*valued, out, spans["sequence"].start)
        for index, (name, habits) in enumerate(self._habits.items()):
            column = spans["habits"].start + index * len(CATEGORY)
            habits.fill(history.entries, valued, out[:, self.position[name]], out, column)
        if self.columns.entities:
            if history.entities is None:
                raise ValueError("a partition's cards know no entities: give the history an EntityState")
            history.entities.fill(self.columns.entities, events, money, out, spans["entities"].start)
        hours = (
            self._places.fill(history.entries, valued, out, spans["travel"].start) if self._places else None
        )
        if self._groups["local"]:
            out[:, spans["local"].start] = self._local_hours(events.transactions, hours)
        return out

    def _local_hours(self, batch: Transactions, by_longitude: Floats | None) -> Floats | float:
        guessed = by_longitude if self._geographic and by_longitude is not None else np.nan
        if not self.zoned or batch.utc_offsets is None:
            return guessed
        written = (batch.times + batch.utc_offsets * 60_000) // HOUR % 24
        return np.where(np.isnan(written), guessed, written)

    def needs_more_than(self, earlier: Kind) -> bool:
        return super().needs_more_than(earlier) or not set(self.columns.entities) <= set(
            earlier.columns.entities
        )

    def older_rows(self, events: Events) -> int:
        assert events.transactions is not None
        return int(np.count_nonzero(events.good & (events.transactions.times < self.known.as_of)))
