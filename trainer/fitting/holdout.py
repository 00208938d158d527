"""Which rows to fit on, and which to hold out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fraudscore.model.arrays import Floats, Ints

Labels = NDArray[np.int8]  # 1 fraud, 0 clean, -1 unknown

RANDOM_FOLDS = 5
# Where each period that is held out begins and ends, as shares of the rows in time order.
PERIODS = ((0.85, 1.0), (0.7, 0.85), (0.55, 0.7))
# With fewer rows of a class than this, anything picked on held-out rows would be noise.
LEAST_PER_CLASS = 10


class Fold(NamedTuple):
    fitted: Ints
    held: Ints


@dataclass(frozen=True)
class Holdout:
    folds: list[Fold]
    by_time: bool


def hold_out(labels: Labels, times: Ints | None, most_folds: int, seed: int) -> Holdout | None:
    """Later periods against earlier ones where there are times; else random folds with equal shares of fraud.

    Only labelled rows are held out. None if there are too few of a class.
    """
    if _rarer_count(labels) < LEAST_PER_CLASS:
        return None
    if times is not None:
        folds = _periods(labels, times)[:most_folds]
        if folds and _rarer_count(labels[np.concatenate([fold.held for fold in folds])]) >= LEAST_PER_CLASS:
            return Holdout(folds, by_time=True)
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    parts = np.empty(len(labels), np.int64)
    parts[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % RANDOM_FOLDS
    parts[labels < 0] = -1
    folds = [
        Fold(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(RANDOM_FOLDS)
    ]
    return Holdout(folds[:most_folds], by_time=False)


def _periods(labels: Labels, times: Ints) -> list[Fold]:
    known = labels >= 0
    ordered = np.append(np.sort(times[known]), np.iinfo(np.int64).max)
    folds = []
    for shares in PERIODS:
        start, end = (ordered[int(share * (len(ordered) - 1))] for share in shares)
        fold = Fold(np.flatnonzero(times < start), np.flatnonzero(known & (start <= times) & (times < end)))
        if len(fold.held) and 2 * _rarer_count(labels[fold.fitted]) >= LEAST_PER_CLASS:
            folds.append(fold)
    return folds


def _rarer_count(labels: Labels) -> int:
    return int(min(np.count_nonzero(labels == 0), np.count_nonzero(labels == 1)))


def sample_rows(labels: Labels, most: int, seed: int) -> tuple[Ints, Floats]:
    """At most `most` rows, ascending, and how many rows each stands for. A rare class is kept whole."""
    if len(labels) <= most:
        return np.arange(len(labels)), np.ones(len(labels))
    random = np.random.default_rng(seed)
    classes = sorted((np.flatnonzero(labels == label) for label in (1, 0, -1)), key=len)
    weights = np.zeros(len(labels))
    for place, rows in enumerate(classes):
        count = min(len(rows), most // (len(classes) - place))
        weights[random.choice(rows, count, replace=False, shuffle=False)] = len(rows) / max(count, 1)
        most -= count
    kept = np.flatnonzero(weights)
    return kept, weights[kept]


def evenly_by_weight(weights: Floats, most: int) -> Ints:
    """Rows that stand, unweighted, for all. A heavy one may come several times."""
    count = min(int(np.count_nonzero(weights)), most)
    return np.searchsorted(weights.cumsum(), np.linspace(0, weights.sum(), 2 * count + 1)[1::2])
