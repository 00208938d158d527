"""The summary kind of model: an event is what one card spent at each location."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from fraudscore.model.arrays import Codes, Floats, Ints, kernel
from fraudscore.model.events import json_schema
from fraudscore.model.events.amounts import SummaryReader
from fraudscore.model.events.batch import Events
from fraudscore.model.events.fields import FieldReader, Fields, Paths
from fraudscore.model.events.json_fields import Path
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.history import CardHistory
from fraudscore.model.features.feature import Feature
from fraudscore.model.features.kind import Kind
from fraudscore.model.stored import require
from fraudscore.model.wording import money as as_money


class SummaryKind(Kind, frozen=True, tag="summary"):
    """The detector sees the spend in each cluster of locations."""

    name: ClassVar[str] = "summary"
    has_spend: ClassVar[bool] = True

    locations: Locations
    clusters: Ints  # each location's cluster, from 0

    def __post_init__(self) -> None:
        require(self.clusters.shape == (len(self.locations),), "each location needs a cluster")
        require(len(self.clusters), "a summary needs locations")
        require(self.clusters.min() >= 0 and self.k <= len(self.clusters), "a cluster is out of range")
        require(not self.columns.names, "a summary has no further columns")

    @cached_property
    def features(self) -> list[Feature]:
        return [
            Feature(
                f"cluster_{cluster}",
                f"The spend at the locations of cluster {cluster}",
                f"Spend in cluster {cluster} is {{value}}",
                show=as_money,
            )
            for cluster in range(self.k)
        ]

    @property
    def fields(self) -> tuple[str, ...]:
        return "currency", "amounts"

    def places(self, name: str, paths: list[Path]) -> list[Path]:
        # Given no model, `send` can't tell a table of summaries from one of features.
        return [*paths, ("features",)] if name == "amounts" else paths

    def reader(self, paths: Paths) -> FieldReader:
        return SummaryReader(paths, self.locations)

    def complete(self, events: Events, fields: Fields) -> Events:
        return replace(events, spend=fields.spend)

    def add_to_schema(self, schema: json_schema.Schema, paths: Paths, minor_units: bool) -> None:
        amount = json_schema.amount(minor_units, refunds=False)
        amounts = {
            "description": "An amount for each location: a list, or an object by location id. Absent is 0.",
            "type": ["array", "object"],
            "items": amount,
            "minItems": len(self.locations),
            "maxItems": len(self.locations),
            "propertyNames": {"enum": list(self.locations.ids)},
            "additionalProperties": amount,
        }
        json_schema.add_field(schema, paths["amounts"], amounts, required=True)

    def conflict_with(self, earlier: Kind) -> str | None:
        known = earlier.locations.ids if earlier.locations else ()
        if earlier.name == self.name and self.locations.ids[: len(known)] != known:
            return "it lacks some of the locations, or has them in another order"
        return super().conflict_with(earlier)

    def needs_more_than(self, earlier: Kind) -> bool:
        return len(self.locations) > len(earlier.locations or ())

    def amounts(self, events: Events, money: Money) -> Floats:
        assert events.spend is not None
        totals = np.bincount(events.spend.rows, events.spend.amounts, len(events))
        return totals * money.rates_of(events.currencies, len(events))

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
