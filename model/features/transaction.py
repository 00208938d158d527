"""The transaction kind of model: single card transactions, seen beside their card's and location's past."""

from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.events.batch import Events
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.features import CARD_NAMES, Valued, card_features
from fraudscore.model.features.cards.history import CardHistory
from fraudscore.model.features.cards.known_fraud import LOCATION_NAMES, KnownFraud
from fraudscore.model.features.cards.places import Places, cluster_names, travel_names
from fraudscore.model.features.kinds import Kind
from fraudscore.model.stored import require


class TransactionKind(Kind, frozen=True, tag="transaction"):
    """`locations` holds only those with coordinates. Without any there are no clusters or distances."""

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
    def k(self) -> int:
        return 0 if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def names(self) -> list[str]:
        travel = [] if self.locations is None else travel_names(self.locations.geographic)
        before = map(self._apart_from_columns, [*CARD_NAMES, *LOCATION_NAMES])
        after = map(self._apart_from_columns, [*travel, *self.cluster_names])
        return [*before, *self.columns.names, *after]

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
        """How many good events are older than the location history, which may thus know their future."""
        assert events.transactions is not None
        return int(np.count_nonzero(events.good & (events.transactions.times < self.known.as_of)))
