"""The features of a history's rows, for any kind of model."""

from typing import Protocol

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.decision.model import Model
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Events
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.kinds import KINDS, AnyKind, FeaturesKind, SummaryKind
from fraudscore.trainer.dataset.history import History
lazy from fraudscore.trainer.dataset.transactions import TransactionFeatures, evaluation_matrix


class FeatureSource(Protocol):
    @property
    def locations(self) -> Locations | None:
        """Those that are to be clustered, if any."""

    def build(self, clusters: Ints | None, rows: Ints, columns: Columns) -> tuple[AnyKind, Floats]:
        """The kind that these clusters and `columns` give, and its features for the ascending `rows`."""


def feature_source(history: History) -> FeatureSource:
    if KINDS[history.kind].keeps_cards:
        return TransactionFeatures(history)
    return _OwnFeatures(history)


def model_features(model: Model, history: History, rows: Ints) -> Floats:
    """What `model` would have seen for the ascending `rows`, each at its own time."""
    if KINDS[history.kind].keeps_cards:
        return evaluation_matrix(model, history, rows)
    return model.kind.matrix(events_at(history, rows), model.money)


def events_at(history: History, rows: Ints) -> Events:
    """The events of the ascending `rows`, with no copy if that is all of them."""
    return history.events if len(rows) == len(history.events) else history.events.take(rows)


class _OwnFeatures:
    """The summary and features kinds, in which a row's features come from that row alone."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._all = history.locations if KINDS[history.kind].has_spend else None
        self.locations = None
        if self._all is not None:
            self._placed = np.flatnonzero(~np.isnan(self._all.coordinates).any(axis=1))
            if not len(self._placed):
                raise FraudscoreError("no location has coordinates, so there is nothing to cluster")
            ids = tuple(self._all.ids[index] for index in self._placed)
            self.locations = Locations(ids, self._all.coordinates[self._placed], self._all.geographic)

    def build(self, clusters: Ints | None, rows: Ints, columns: Columns) -> tuple[AnyKind, Floats]:
        kind: AnyKind = FeaturesKind(columns=columns)
        if self._all is not None and clusters is not None:
            # Locations without coordinates share one further cluster.
            of_all = np.full(len(self._all), clusters.max() + 1)
            of_all[self._placed] = clusters
            kind = SummaryKind(self._all, of_all)
        return kind, kind.matrix(events_at(self._history.with_columns(columns), rows), self._history.money)
