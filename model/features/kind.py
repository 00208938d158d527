"""What every kind of model offers. Code elsewhere asks a kind these things, and never which kind it is."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.events.batch import Events
from fraudscore.model.events.fields import ROLES, FieldReader, Fields, Paths
from fraudscore.model.events.json_fields import Path
from fraudscore.model.events.json_schema import Schema
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.history import CardHistory
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.feature import Feature
from fraudscore.model.stored import Stored
from fraudscore.model.wording import iso_time


class Kind(Stored, frozen=True, kw_only=True, tag_field="kind"):
    """The class says what its events are like, before any model exists. An instance is one model's kind."""

    name: ClassVar[str]
    required_roles: ClassVar[tuple[str, ...]] = ()  # besides the id
    optional_roles: ClassVar[tuple[str, ...]] = ("currency",)
    rule_fields: ClassVar[tuple[str, ...]] = ()  # roles that a rule can read without their being copied
    keeps_cards: ClassVar[bool] = False  # whether an event is scored with its card's history
    has_spend: ClassVar[bool] = False  # whether an event has an amount for each location
    only_columns: ClassVar[bool] = False  # whether the user's columns are all the features there are

    columns: Columns = Columns()

    # Features

    @property
    def features(self) -> list[Feature]:
        """In the matrix's order. Those of `columns` keep their own names."""
        raise NotImplementedError

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def position(self) -> dict[str, int]:
        """Each feature's column in the matrix, by name."""
        return {name: column for column, name in enumerate(self.names)}

    @cached_property
    def quotes_amount(self) -> bool:
        return any(feature.quotes_amount for feature in self.features)

    def matrix(self, events: Events, money: Money, history: CardHistory | None = None) -> Floats:
        """(events, features), C-ordered. NaN is a missing value. Bad rows hold anything."""
        raise NotImplementedError

    def amounts(self, events: Events, money: Money) -> Floats | None:
        """What each event is worth in the base currency, where the kind knows."""
        raise NotImplementedError

    # Decoding

    @property
    def fields(self) -> tuple[str, ...]:
        """What is read of an event, besides its id and `columns`."""
        return *self.optional_roles, *self.required_roles

    def places(self, name: str, paths: list[Path]) -> list[Path]:
        """Where to look for a field that the user's names put at `paths`."""
        if name in ROLES and name not in (*self.columns.names, "currency"):
            return paths
        nested = [("features", *path) for path in paths]
        return [*nested, *paths] if self.only_columns else [*paths, *nested]

    def reader(self, paths: Paths) -> FieldReader:
        return FieldReader(paths)

    def complete(self, events: Events, fields: Fields) -> Events:
        """Add to `events` what only this kind reads, and to `fields.problems` what it finds wrong."""
        raise NotImplementedError

    def add_to_schema(self, schema: Schema, paths: Paths, minor_units: bool) -> None:
        """Describe this kind's own fields in an event's JSON Schema."""
        raise NotImplementedError

    # Description

    @property
    def locations(self) -> Locations | None:
        return None

    @property
    def clusters(self) -> Ints | None:
        """Each location's cluster, from 0."""
        return None

    @cached_property
    def k(self) -> int:
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def known_as_of(self) -> int | None:
        """The time of the model's table of known fraud, if it has one."""
        return None

    def older_rows(self, events: Events) -> int:
        """How many good events are older than that table, which may thus know their future."""
        return 0

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.name,
            "k": self.k or None,
            "cluster_sizes": None if self.clusters is None else np.bincount(self.clusters).tolist(),
            "features": self.names,
            "categories": {name: len(values) for name, values in self.columns.categories.items()},
            "entities": list(self.columns.entities),
            "location_history_as_of": None if self.known_as_of is None else iso_time(self.known_as_of),
        }

    # Succession

    def conflict_with(self, earlier: Kind) -> str | None:
        """Why this can't read the events that `earlier` reads, whatever they hold."""
        return None if self.name == earlier.name else f"it is a {self.name} model, not a {earlier.name} model"

    def needs_more_than(self, earlier: Kind) -> bool:
        """Whether it reads something that events for `earlier` may lack."""
        return not set(self.columns.names) <= set(earlier.columns.names)
