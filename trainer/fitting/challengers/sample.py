"""The rows that a challenger is fitted on: chosen, scaled and weighted from one training fold alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.scaling import FARTHEST, Scaling, signed_log
from fraudscore.trainer.fitting.holdout import Labels

# The commonest values of a category get a column each.
MOST_VALUES = 32


@dataclass(frozen=True)
class Sample:
    scaling: Scaling
    points: Floats  # (m, scaled columns)
    labels: Labels
    weights: Floats  # (m,) how many of the offered rows each one stands for
    drawn: int  # before any trimming
    offered: int
    seed: int

    @property
    def shared(self) -> dict[str, Any]:
        """The fields that every fitted detector has."""
        return {"scaling": self.scaling, "fitted_rows": self.drawn, "offered_rows": self.offered}

    def take(self, rows: Ints) -> Sample:
        return replace(self, points=self.points[rows], labels=self.labels[rows], weights=self.weights[rows])

    def rbf_gamma(self, given: float | None) -> float:
        """By default, two typical rows are then exp(-2) alike."""
        return given or within_range(1 / (float(self.points.var(axis=0).sum()) or 1))


def within_range(value: float) -> float:
    return min(max(value, FARTHEST**-2), FARTHEST**2)


def fit_scaling(matrix: Floats, categorical: Sequence[int], *, standardise: bool, log: bool) -> Scaling:
    sources, codes, centres, spreads = [], [], [], []
    for source in range(matrix.shape[1]):
        values = matrix[:, source]
        values = values[~np.isnan(values)]
        if source in categorical:
            # Not standardised: a rare value would then lie far from everything.
            columns = [(code, 0.0, 1.0) for code in _commonest(values)]
        else:
            columns = [(-1, *_moments(signed_log(values) if log else values, standardise))]
        for code, centre, spread in columns:
            sources.append(source)
            codes.append(code)
            centres.append(centre)
            spreads.append(spread)
    return Scaling(np.array(sources), np.array(codes), np.array(centres), np.array(spreads), log)


def _commonest(values: Floats) -> list[int]:
    codes, counts = np.unique(values[values >= 0], return_counts=True)
    return sorted(int(code) for code in codes[np.argsort(-counts, kind="stable")[:MOST_VALUES]]) or [0]


def _moments(values: Floats, standardise: bool) -> tuple[float, float]:
    if not len(values):
        return 0.0, 1.0
    values = np.clip(values, -1e100, 1e100)
    # Rounding in the mean would give a constant column a tiny spread, and then a huge scale.
    if values.min() == values.max():
        return float(values[0]), 1.0
    return float(values.mean()), max(float(values.std()), 1e-100) if standardise else 1.0


def undersample(rows: Ints, labels: Labels, ratio: float, random: np.random.Generator) -> Ints:
    """`rows` with at most `ratio` clean ones for each fraud."""
    clean = rows[labels[rows] == 0]
    count = max(1, round(min(ratio * np.count_nonzero(labels[rows] == 1), len(clean))))
    return np.sort(np.concatenate([rows[labels[rows] != 0], random.permutation(clean)[:count]]))
