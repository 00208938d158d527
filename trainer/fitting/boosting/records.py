"""What the boosting algorithms take, and what they give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints

ORDINARY_ROWS = 2048


@dataclass(frozen=True)
class Examples:
    """Labelled rows of both classes."""

    matrix: Floats  # (rows, features), NaN where missing
    fraud: Bools  # (rows,)
    weights: Floats  # (rows,) how many rows each stands for
    categorical: Mapping[int, int] = field(default_factory=dict)  # for a column of codes, how many there are

    @property
    def odds(self) -> float:
        """Of fraud, before any feature is known."""
        return float((self.weights * self.fraud).sum() / (self.weights * ~self.fraud).sum())

    def sample(self, rows: Ints, weights: Floats) -> Examples:
        return Examples(self.matrix[rows], self.fraud[rows], weights, self.categorical)

    def ordinary(self) -> Floats:
        """The features of evenly spaced clean rows."""
        clean = np.flatnonzero(~self.fraud)
        return np.array(self.matrix[clean[:: len(clean) // ORDINARY_ROWS + 1]], np.float64, order="C")


class Stump(NamedTuple):
    """What one round adds to the raw score."""

    feature: int
    threshold: float
    below: float  # at or below the threshold, or outside `categories`
    above: float  # above it, or in `categories`
    missing: float  # NaN if no row gave evidence for this branch
    categories: tuple[int, ...] | None = None
