"""Boosted stumps, folded into one sorted table for each feature, so that rounds cost almost nothing."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fraudscore.model.arrays import Floats, Ints, kernel
from fraudscore.model.detectors.base import Detector
from fraudscore.model.detectors.trees import Trees
from fraudscore.model.stored import require
from fraudscore.model.threads import in_shares

_BLOCK_ROWS = 128  # searched side by side, so that one row's wait for memory overlaps the others'
_NO_PARTS = np.empty((0, 0))


class Stumps(Detector, frozen=True, tag="stumps"):
    """The raw score is `base` plus one value from each stump, and the sum of the `trees`, if any.

    Stump i reads column `feature[i]`. It adds `missing[i]` for NaN, `above[i]` for a value over
    `threshold[i]`, and otherwise `below[i]`. If i is in `sets`, the column holds category codes, and
    "above" means that the code is in `sets[i]`.

    The score is the logistic function of the raw score. With the `votes` link the raw score is the votes
    for fraud less those against, and the score is the share for fraud.
    """

    feature_count: int
    feature: Ints
    threshold: Floats
    below: Floats
    above: Floats
    missing: Floats
    base: float = 0.0
    link: Literal["logistic", "votes"] = "logistic"
    sets: dict[int, tuple[int, ...]] = {}
    trees: Trees | None = None

    def __post_init__(self) -> None:
        arrays = (self.threshold, self.below, self.above, self.missing)
        require(
            all(a.shape == (self.feature.size,) for a in (self.feature, *arrays)), "stumps are incomplete"
        )
        require(
            ((self.feature >= 0) & (self.feature < self.width)).all(), "a stump's feature is out of range"
        )
        require(np.isfinite(self.threshold).all(), "a stump's threshold is not finite")
        require(np.abs(np.r_[*arrays[1:], self.base]).max() < 1e100, "a stump's value is not finite")
        require(all(0 <= stump < self.rounds for stump in self.sets), "a set belongs to no stump")
        require(all(0 <= c < 2**31 for codes in self.sets.values() for c in codes), "a code is out of range")
        require(self.link == "logistic" or self.rounds, "a vote needs stumps")
        if self.trees:
            require(self.link == "logistic", "trees don't vote")
            require(self.trees.feature.max() < self.width, "a split's feature is out of range")

    @property
    def width(self) -> int:
        return self.feature_count

    @property
    def rounds(self) -> int:
        return len(self.feature)

    @property
    def raw_base(self) -> float:
        return self.base

    def describe(self) -> dict[str, Any]:
        trees = {"depth": self.trees.depth, "trees": len(self.trees)} if self.trees else {"depth": 1}
        return super().describe() | {"rounds": self.rounds} | trees

    def curves(self) -> list[tuple[Floats, Floats, float]] | None:
        return None if self.trees else list(map(self.curve, range(self.width)))

    def curve(self, feature: int) -> tuple[Floats, Floats, float]:
        """What the stumps on a feature add, as (edges, values, value when missing).

        `values[j]` holds where the feature is over exactly j of the sorted edges.
        """
        stumps = np.flatnonzero(self.feature == feature)
        # Each stump is a sum of steps: one for a threshold, one up and one down for each member of a set.
        places: list[float] = []
        heights: list[float] = []
        for stump in stumps.tolist():
            height = self.above[stump] - self.below[stump]
            if stump in self.sets:
                places += [code + side for code in self.sets[stump] for side in (-0.5, 0.5)]
                heights += [height, -height] * len(self.sets[stump])
            else:
                places.append(self.threshold[stump])
                heights.append(height)
        edges, which = np.unique(np.array(places, np.float64), return_inverse=True)
        steps = np.r_[math.fsum(self.below[stumps]), np.bincount(which, heights, len(edges))]
        return edges, np.cumsum(steps), math.fsum(self.missing[stumps])

    @cached_property
    def _folded(self) -> tuple[Ints, Floats, float, int]:
        """The kernel's arguments. Each used feature has a row (feature, start, size) in the layout.

        From `start`, the table has `size` edges, `size` values, and the value when missing. Sizes are
        powers of two, padded with infinite edges, so that a search has no branch.
        """
        layout = []
        table: list[float] = []
        for feature in sorted(set(self.feature.tolist())):
            edges, values, missing = self.curve(feature)
            size = 1 << len(edges).bit_length()
            layout.append((feature, len(table), size))
            padding = size - len(values)
            table += [*edges, *[math.inf] * (padding + 1), *values, *[0.0] * padding, missing]
        votes = self.rounds if self.link == "votes" else 0
        return np.array(layout, np.int64).reshape(-1, 3), np.array(table, np.float64), float(self.base), votes

    def score(self, matrix: Floats) -> Floats:
        scores = np.zeros(len(matrix))
        if len(matrix) == 1:  # slicing would add a third to one event's time
            self._fill(matrix, scores)
        else:
            in_shares(len(matrix), lambda rows: self._fill(matrix[rows], scores[rows]))
        return scores

    def _fill(self, matrix: Floats, scores: Floats) -> None:
        if self.trees is not None:
            self.trees.add(matrix, scores)
        _score(matrix, scores, _NO_PARTS, *self._folded)

    def contributions(self, matrix: Floats) -> Floats:
        """Exact: a row's contributions plus `base` are its raw score."""
        parts = np.zeros(matrix.shape)
        _score(matrix, np.zeros(len(matrix)), parts, *self._folded)
        if self.trees is not None:
            self.trees.credit(matrix, parts)
        return parts


@kernel
def _score(
    matrix: Floats, scores: Floats, parts: Floats, layout: Ints, table: Floats, base: float, votes: int
) -> None:
    """Turn the trees' sums in `scores` into scores, and fill `parts` unless it is empty.

    Unsigned indices spare the checks for negative ones.
    """
    column = np.empty(_BLOCK_ROWS, np.float64)
    place = np.empty(_BLOCK_ROWS, np.uint64)
    for first in range(0, len(matrix), _BLOCK_ROWS):
        block = matrix[first : first + _BLOCK_ROWS]
        raw = scores[first : first + _BLOCK_ROWS]
        for row in range(len(raw)):
            raw[row] += base
        for used in range(len(layout)):
            feature, start, size = np.uint64(layout[used, 0]), layout[used, 1], layout[used, 2]
            for row in range(len(raw)):
                column[row] = block[row, feature]
                place[row] = start
            step = size >> 1
            while step:
                for row in range(len(raw)):
                    over = column[row] > table[place[row] + np.uint64(step - 1)]
                    place[row] += np.uint64(step) * np.uint64(over)
                step >>= 1
            missing = table[start + 2 * size]
            for row in range(len(raw)):
                value = table[place[row] + np.uint64(size)]
                column[row] = value if column[row] == column[row] else missing
                raw[row] += column[row]
            if len(parts):
                for row in range(len(raw)):
                    parts[first + row, feature] = column[row]
        for row in range(len(raw)):
            raw[row] = (raw[row] + votes) / (2 * votes) if votes else 1 / (1 + math.exp(-raw[row]))
