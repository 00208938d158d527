"""The features of past transactions, each as a worker would have seen it at the time."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from fraudscore.model.arrays import Floats, Ints, Keys
from fraudscore.model.decision.model import Model
from fraudscore.model.events.batch import Events
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.basics import DAY
from fraudscore.model.features.cards.history import CardHistory, remembered
from fraudscore.model.features.cards.state import whole_history
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.entities.keys import ABSENT
from fraudscore.model.features.transaction import TransactionKind
from fraudscore.model.features.transaction.known_fraud import (
    LOCATION,
    MEMORY,
    KnownFraud,
    known_group,
    table_keys,
)
from fraudscore.model.wording import iso_time
from fraudscore.trainer.dataset.location_history import LabelLog, Reports
lazy from fraudscore.trainer.dataset.history import History

MEDIAN_ROWS = 200_000
FEWEST_FOR_MEDIAN = 10
NO_LOCATIONS: Keys = np.empty(0, np.uint64)

type Ledgers = dict[str, LabelLog]


class TransactionFeatures:
    """Does once the work that no choice of clusters or rows changes. Rows arrive in the history's order."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._label_logs = _label_logs(history, history.money)
        self._cards = whole_history(history.events)
        self._found_medians: dict[int, dict[str, Floats]] = {}

    @cached_property
    def locations(self) -> Locations | None:
        """The locations to cluster: those with coordinates."""
        every = self._history.locations
        if every is None or not (placed := np.isfinite(every.coordinates).all(axis=1)).any():
            return None
        ids = tuple(every.ids[index] for index in np.flatnonzero(placed).tolist())
        return Locations(ids, every.coordinates[placed], every.geographic)

    @cached_property
    def _tables(self) -> dict[str, KnownFraud]:
        return {
            name: label_log.table(_present(self._history)) for name, label_log in self._label_logs.items()
        }

    def _medians(self, count: int) -> dict[str, Floats]:
        """Each category's median purchase in the first `count` rows, so that no later row shapes a model."""
        if count not in self._found_medians:
            rows = np.arange(0, count, 1 + count // MEDIAN_ROWS)
            self._found_medians[count] = _medians(self._history, self._history.events.take(rows))
        return self._found_medians[count]

    def build(
        self, clusters: Ints | None, rows: Ints, columns: Columns | None = None
    ) -> tuple[TransactionKind, Floats]:
        """The kind that has these clusters and the newest location history, and the features of `rows`."""
        batch, columns = self._history.events.transactions, columns or self._history.columns
        kind = TransactionKind(
            columns=columns,
            known=self._tables[LOCATION],
            known_by_entity={name: self._tables[name] for name in columns.entities if name != LOCATION},
            locations=None if clusters is None else self.locations,
            clusters=None if clusters is None else clusters.astype(np.int64),
            feature_set=2,
            zoned=batch is not None and batch.utc_offsets is not None,
            medians=self._medians(int(rows.max(initial=0)) + 1),
        )
        return kind, self.matrix(kind, rows)

    def matrix(self, kind: TransactionKind, rows: Ints) -> Floats:
        return _as_known(kind, self._history.money, self._history, self._cards, self._label_logs, rows)


def evaluation_matrix(model: Model, history: History, rows: Ints) -> Floats:
    """The features of `rows`. Every row of the history warms the cards, labelled or not."""
    assert isinstance(model.kind, TransactionKind)
    history = history.with_columns(model.kind.columns)
    label_logs = _label_logs(history, model.money, model.kind.tables)
    return _as_known(model.kind, model.money, history, whole_history(history.events), label_logs, rows)


def unfit_for_tables(model: Model, history: History) -> str | None:
    """Why tables of known fraud made from `history` would be worse than the model's own."""
    assert history.times is not None and model.kind.known_as_of is not None
    if _present(history) < model.kind.known_as_of:
        return f"the model's tables, as of {iso_time(model.kind.known_as_of)}, are newer than the data"
    if not (history.outcomes == 1).any():
        return "no row of the data is known to be fraud, which would empty the tables: check --labels"
    for name in model.kind.columns.entities:
        if not np.any(history.events.entities.get(name, ABSENT) != ABSENT):
            return f"no row has the entity {name!r}, which would empty its table: name it with --field"
    # A share of fraud needs the clean labels too, and those are about rows that are older still.
    waits = (history.label_times - history.times)[history.outcomes == 0]
    if not len(waits):
        return "no row of the data is old enough to be known as clean: give a longer history"
    needed, first = MEMORY + int(np.median(waits)), int(history.times.min())
    if first > max(_present(history) - needed + DAY, model.provenance.first_time or 0):
        return (
            f"the data begins at {iso_time(first)}, and the tables hold 30 days of labels, which take time "
            f"to arrive: give at least the last {needed / DAY:.0f} days"
        )
    return None


def with_fresh_table(model: Model, history: History) -> Model:
    """The same model with the newest tables of known fraud. It keeps its own if the data is unfit."""
    if not isinstance(model.kind, TransactionKind) or unfit_for_tables(model, history):
        return model
    label_logs = _label_logs(history, history.money)
    tables = {name: label_logs[name].table(_present(history)) for name in model.kind.tables}
    return replace(model, kind=replace(model.kind, known=tables.pop(LOCATION), known_by_entity=tables))


def _as_known(
    kind: TransactionKind, money: Money, history: History, cards: CardHistory, label_logs: Ledgers, rows: Ints
) -> Floats:
    events = history.with_columns(kind.columns).events.take(rows)
    assert events.transactions is not None
    matrix = kind.matrix(events, money, cards.take(rows))
    times, keys = events.transactions.times, table_keys(events)
    for name in kind.tables.keys() & label_logs.keys():
        daily, labelled = label_logs[name].daily(keys[name], times)
        # Data that starts after the model was made has no labels yet. The model's own table is no leak there.
        rebuilt = labelled | (times < kind.known.as_of)
        np.copyto(matrix[:, kind.spans[known_group(name)]], daily, where=rebuilt[:, None])
    return matrix


def _medians(history: History, events: Events) -> dict[str, Floats]:
    assert events.transactions is not None
    columns, medians = history.columns, {}
    amounts = events.transactions.amounts * history.money.rates_of(events.currencies, len(events))
    matrix = columns.matrix(events, history.money)
    for name in remembered(columns.categories):
        codes = matrix[:, columns.names.index(name)]
        rows = np.flatnonzero((amounts > 0) & (codes >= 0))
        ordered = np.append(amounts[rows[np.lexsort((amounts[rows], codes[rows]))]], np.nan)
        counts = np.bincount(codes[rows].astype(np.int64), minlength=len(columns.categories[name]))
        medians[name] = ordered[np.where(counts < FEWEST_FOR_MEDIAN, -1, counts.cumsum() - (counts + 1) // 2)]
    return medians


def _present(history: History) -> int:
    """Just after the last thing that the data shows."""
    assert history.now is not None
    return history.now + 1


def _label_logs(history: History, money: Money, also: Mapping[str, KnownFraud] = frozendict()) -> Ledgers:
    """The location's, and each entity's. They also cover the values that are in the tables `also`."""
    batch, replaced = history.events.transactions, history.replaced_labels
    assert batch is not None
    rows = np.flatnonzero(history.outcomes >= 0)
    reports = Reports(
        rows=np.concatenate([replaced.rows, rows]),
        fraud=np.concatenate([replaced.labels, history.outcomes[rows]]) == 1,
        times=np.concatenate([replaced.times, history.label_times[rows]]),
    )
    amounts = batch.amounts * money.rates_of(history.events.currencies, len(batch.amounts))
    label_logs = {}
    for name, keys in table_keys(history.events).items():
        has = keys[reports.rows] != ABSENT
        present = reports if has.all() else Reports(reports.rows[has], reports.fraud[has], reports.times[has])
        listed = also[name].locations if name in also else NO_LOCATIONS
        label_logs[name] = LabelLog(keys, batch.times, amounts, present, listed)
    return label_logs
