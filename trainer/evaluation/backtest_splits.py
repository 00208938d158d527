"""The days and rows of a backtest, and what was known of them at the time."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from fraudscore.model.arrays import Bools, Ints
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.retention import DAY
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.metrics.figures import HOW_TO_LABEL

log = logging.getLogger(__name__)

EPOCH = date(1970, 1, 1)
WEEK = 7
LONGEST_TRAINING = 90  # days, where nobody says


@dataclass(frozen=True)
class Protocol:
    """Each fold starts `test_days` after the one before, so that their test periods follow one another."""

    train_from: date | None = None
    train_days: int | None = None
    delay_days: int = 7
    test_days: int = 7
    folds: int = 1
    top_cards: int = 100
    daily_alerts: int = 100
    without_cluster_sums: bool = False

    def splits(self, covered: range) -> Iterator[Split]:
        """Without a first day, the last test ends with the days that are `covered` by labels."""
        days = self.train_days or WEEK
        if self.train_from:
            first = (self.train_from - EPOCH).days
        else:
            end = covered.stop - self.folds * self.test_days - self.delay_days
            days = self.train_days or min(max(end - covered.start, 1), LONGEST_TRAINING)
            first = max(end - days, covered.start)
        for fold in range(self.folds):
            start = first + fold * self.test_days
            test = start + days + self.delay_days
            yield Split(range(start, start + days), range(test, test + self.test_days))


@dataclass(frozen=True)
class Split:
    """Days since 1970, in UTC."""

    train: range
    test: range


def fitting_splits(history: History, protocol: Protocol) -> Iterator[Split]:
    assert history.times is not None
    labelled = history.times[history.labels >= 0] // DAY
    if not len(labelled):
        raise FraudscoreError(f"no row has a label: {HOW_TO_LABEL}")
    covered = range(labelled.min(), labelled.max() + 1)
    for number, split in enumerate(protocol.splits(covered), 1):
        if split.train.start < covered.start or split.test.stop > covered.stop:
            raise FraudscoreError(
                f"fold {number} needs {split.test.stop - split.train.start} days from "
                f"{iso_day(split.train.start)}, but the labelled rows run from {span_of(covered)}"
            )
        yield split


def rows_of(history: History, split: Split) -> tuple[Ints, Ints]:
    """The rows to train on, and those to test on."""
    assert history.times is not None
    days = history.times // DAY
    trained, tested = (
        np.flatnonzero((history.labels >= 0) & (days >= period.start) & (days < period.stop))
        for period in (split.train, split.test)
    )
    tested = tested[~_known_to_be_compromised(history, split.train.start * DAY, tested)]
    for rows, period in (trained, split.train), (tested, split.test):
        if (frauds := np.count_nonzero(history.labels[rows])) in (0, len(rows)):
            raise FraudscoreError(
                f"{span_of(period)} has {frauds:,} frauds in {len(rows):,} labelled rows, and a fold needs "
                "both fraud and clean rows to train and to test on: choose other days, or more"
            )
    return trained, tested


def _known_to_be_compromised(history: History, since: int, rows: Ints) -> Bools:
    """Whether each row's card had a fraud from `since` on, whose label came before the row's day."""
    batch = history.events.transactions
    assert batch is not None
    frauds = np.flatnonzero((history.outcomes == 1) & (batch.times >= since))
    if not len(frauds):
        return np.zeros(len(rows), bool)
    frauds = frauds[np.argsort(history.label_times[frauds])]
    cards, firsts = np.unique(batch.cards[frauds], return_index=True)
    found = np.searchsorted(cards, batch.cards[rows]).clip(max=len(cards) - 1)
    known = history.label_times[frauds[firsts]][found] < batch.times[rows] // DAY * DAY
    return known & (cards[found] == batch.cards[rows])


def as_labelled_at(history: History, time: int, rows: Ints) -> History:
    """Of `rows`, only those that had been reported as fraud by `time` are fraud."""
    fraud, arrived = np.zeros(len(history), np.int8), history.label_times < time
    earlier = history.replaced_labels
    stood = np.flatnonzero(earlier.times < time)
    stood = stood[np.argsort(earlier.times[stood], kind="stable")]
    fraud[earlier.rows[stood]] = earlier.labels[stood]
    fraud[arrived] = history.outcomes[arrived]
    if unreported := np.count_nonzero((history.labels[rows] == 1) & (fraud[rows] == 0)):
        log.info(
            "%s frauds had not been reported by the test, and are trained on as clean", f"{unreported:,}"
        )
    return replace(history, labels=fraud)


def iso_day(day: int) -> str:
    return str(np.datetime64(int(day), "D"))


def span_of(days: range) -> str:
    return f"{iso_day(days[0])} to {iso_day(days[-1])}"
