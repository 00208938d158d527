"""The features kind of model: an event brings its features ready-made."""

from typing import ClassVar

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.events.batch import Cause, Events, reject
from fraudscore.model.events.fields import Fields, Paths
from fraudscore.model.events.json_schema import Schema
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.history import CardHistory
from fraudscore.model.features.feature import Feature
from fraudscore.model.features.kind import Kind


class FeaturesKind(Kind, frozen=True, tag="features"):
    """The detector sees the event's columns."""

    name: ClassVar[str] = "features"
    only_columns: ClassVar[bool] = True

    @property
    def features(self) -> list[Feature]:
        return self.columns.features

    def matrix(self, events: Events, money: Money, history: CardHistory | None = None) -> Floats:
        return self.columns.matrix(events, money)

    def amounts(self, events: Events, money: Money) -> Floats | None:
        if self.columns.amount is None:
            return None
        amounts = events.numbers[:, self.position[self.columns.amount]]
        return amounts * money.rates_of(events.currencies, len(events))

    @property
    def fields(self) -> tuple[str, ...]:
        return self.optional_roles if self.columns.amount else ()

    def complete(self, events: Events, fields: Fields) -> Events:
        blank = np.flatnonzero(self.columns.empty(events).all(axis=1))
        bare = [row for row, names in fields.left_out(self.names, blank).items() if names == self.names]
        reject(fields.problems, bare, Cause.MISSING_FIELD, "`features` holds none of the model's features")
        self.columns.reject_left_out(events, fields)
        return events

    def add_to_schema(self, schema: Schema, paths: Paths, minor_units: bool) -> None:
        features: Schema = {"type": "object"}
        self.columns.add_to_schema(features, paths)
        if not self.columns.required:
            features["anyOf"] = [{"required": [name]} for name in features["properties"]]
        reference = {"$ref": "#/$defs/features"}
        schema |= {
            "description": "The features are under `features`, or beside the id. Null is a missing value.",
            "$defs": {"features": features},
            "if": {"required": ["features"]},
            "then": {"properties": {"features": reference}},
            "else": reference,
        }
