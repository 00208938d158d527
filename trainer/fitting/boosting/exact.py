"""The stump with the least weighted error, among every threshold that the data holds.

An edge is the weight that a prediction gets right less the weight that it gets wrong.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fraudscore.model.arrays import Bools, Floats, Ints, kernel
from fraudscore.trainer.fitting.boosting.records import Examples, Stump

Rows = NDArray[np.uint32]
Positions = NDArray[np.uint64]

# A category's fraud rate is shrunk towards the overall one as if by this many rows of the rarer class.
PRIOR_ROWS = 3
BLOCK = 8
# Steps are below 2**62. Without this many bits, a block of them sums within 31.
COARSE_BITS = 35


class Choice(NamedTuple):
    """Predicts `(x[feature] > threshold) XOR flipped`."""

    feature: int
    threshold: float
    flipped: bool
    missing_is_fraud: bool | None  # None if the feature is never missing
    wrong: Bools  # (rows,)


class StumpSearch:
    """Sorts each column once. Ties go to the smallest feature, then threshold, then the stump not flipped.

    Weights are summed as 62-bit integers, so equal sums are equal whatever the order of their terms.
    """

    def __init__(self, examples: Examples) -> None:
        self._fraud, self._clean = examples.fraud, ~examples.fraud
        self._columns = np.array(examples.matrix.T, np.float64, order="C")
        self._rankings: dict[int, Ints] = {}
        for feature, count in examples.categorical.items():
            self._rankings[feature] = _rank_categories(self._columns[feature], count, examples)
        orders, closes, self._lowest, missing = zip(*map(_descending, self._columns), strict=True)
        self._order = np.concatenate([*orders, np.zeros(BLOCK, np.uint32)])
        self._closes = np.concatenate(closes)
        self._missing = np.array(missing, np.uint64)
        self._starts = np.cumsum([0, *map(len, orders)], dtype=np.uint64)
        self._scratch = np.empty(2 * len(self._fraud) + len(orders), np.int64)

    def best(self, weights: Floats) -> Choice:
        feature, position, edge, missing_edge = _best_split(
            weights, self._fraud, self._order, self._closes, self._starts, self._missing, self._scratch
        )
        column = self._columns[feature]
        inside = position < self._starts.item(feature + 1)
        threshold = column.item(self._order.item(position)) if inside else self._lowest[feature]
        wrong = (column > threshold) ^ (self._clean if edge < 0 else self._fraud)
        missing_is_fraud = None
        if self._missing.item(feature):
            missing_is_fraud = missing_edge > 0
            np.copyto(wrong, self._clean if missing_is_fraud else self._fraud, where=np.isnan(column))
        return Choice(feature, threshold, edge < 0, missing_is_fraud, wrong)

    def stump(self, choice: Choice, clean: float, fraud: float) -> Stump:
        below, above = (fraud, clean) if choice.flipped else (clean, fraud)
        missing = {None: math.nan, False: clean, True: fraud}[choice.missing_is_fraud]
        if choice.feature not in self._rankings:
            return Stump(choice.feature, choice.threshold, below, above, missing)
        codes = self._rankings[choice.feature][int(choice.threshold) + 1 :]
        return Stump(choice.feature, 0.0, below, above, missing, tuple(sorted(codes.tolist())))


def _rank_categories(column: Floats, count: int, examples: Examples) -> Ints:
    """Replace codes by their rank in fraud rate, so that a threshold picks a set. Gives the ranked codes."""
    known = ~np.isnan(column)
    codes, weights = column[known].astype(np.int64), examples.weights[known]
    rate = np.average(examples.fraud, weights=examples.weights)
    prior = PRIOR_ROWS / min(rate, 1 - rate)
    frauds, rows = (
        np.bincount(codes, weights * examples.fraud[known], count),
        np.bincount(codes, weights, count),
    )
    ranked = np.argsort((frauds + prior * rate) / (rows + prior), kind="stable")
    column[known] = np.argsort(ranked)[codes]
    return ranked


def _descending(column: Floats) -> tuple[Rows, Bools, float, int]:
    """The rows in order, which of them end a run of equal values, the lowest value, and the missing count.

    Missing rows come first, then values fall. Rows at the lowest value are above no threshold and are left
    out: in sparse spend, that is most of them.
    """
    missing = np.flatnonzero(np.isnan(column))
    lowest = float(np.fmin.reduce(column)) if len(missing) < len(column) else 0.0
    rows = np.flatnonzero(column > lowest)
    order = np.concatenate([missing, rows[np.argsort(-column[rows])]])
    values = np.append(column[order], lowest)
    return order.astype(np.uint32), values[:-1] != values[1:], lowest, len(missing)


@kernel
def _best_split(
    weights: Floats, fraud: Bools, order: Rows, closes: Bools, starts: Positions, missing: Positions,
    scratch: Ints,
) -> tuple[int, int, int, int]:  # fmt: skip
    """The best feature, the position of the first row not above its threshold, and two edges: that of the
    unflipped stump on the rows with a value, and that of predicting fraud for the others.
    """
    rows = len(weights)
    steps, coarse, bounds = scratch[:rows], scratch[rows : 2 * rows], scratch[2 * rows :]
    total = _quantise(weights, fraud, steps, coarse)
    for feature in range(len(missing)):
        first = starts[feature] + missing[feature]
        missing_edge = _edge(steps, order[starts[feature] : first])
        bound = _bound(
            coarse, order[first:], int(np.int64(starts[feature + 1] - first)), missing_edge - total
        )
        bounds[feature] = bound + abs(missing_edge)

    best, found = -1, (0, 0, 0, 0)
    while True:
        feature = 0
        for other in range(len(bounds)):
            feature = other if bounds[other] > bounds[feature] else feature
        if bounds[feature] < best:
            return found
        bounds[feature] = -1
        first = starts[feature] + missing[feature]
        missing_edge = _edge(steps, order[starts[feature] : first])
        edge = best_edge = missing_edge - total
        best_position = np.int64(first)
        for position in range(first, starts[feature + 1]):
            edge += steps[order[position]]
            if abs(edge) >= abs(best_edge) and closes[position]:
                best_edge, best_position = edge, np.int64(position) + 1
        size = abs(best_edge) + abs(missing_edge)
        if size > best or (size == best and feature < found[0]):
            best, found = size, (feature, int(best_position), best_edge, missing_edge)


@kernel
def _quantise(weights: Floats, fraud: Bools, steps: Ints, coarse: Ints) -> int:
    """Fill in what each row adds to an edge when it crosses the threshold. Gives the edge of all fraud.

    `coarse` is a step's size rounded up to fewer bits: in the upper half for fraud, else in the lower.
    """
    heaviest = mass = 0.0
    for weight in weights:
        heaviest = max(heaviest, weight)
        mass += weight
    # The heaviest row gets a power of two, and so does every row whose weight has only ever been doubled.
    scale = 2.0 ** (60 - math.floor(math.log2(mass / heaviest)))
    total = 0
    for row in range(len(weights)):
        size = int(weights[row] / heaviest * scale)
        total += size * (2 * fraud[row] - 1)
        steps[row] = size * (4 * fraud[row] - 2)
        coarse[row] = ((2 * size >> COARSE_BITS) + 1) << (32 * fraud[row])
    return total


@kernel
def _edge(steps: Ints, rows: Rows) -> int:
    edge = 0
    for row in rows:
        edge += steps[row]
    return edge // 2


@kernel
def _bound(coarse: Ints, order: Rows, count: int, start: int) -> int:
    """More than the size that an edge reaches from `start` as the first `count` rows cross.

    One addition a row sums a block's fraud and clean weight apart. Rows read past `count` only loosen it.
    """
    edge = high = low = start >> COARSE_BITS
    for block in range((count + BLOCK - 1) // BLOCK):
        both = 0
        for place in range(BLOCK):
            both += coarse[order[np.uint64(BLOCK * block + place)]]
        rise, fall = both >> 32, both & 0xFFFFFFFF
        high, low = max(high, edge + rise), min(low, edge - fall)
        edge += rise - fall
    return min(max(high, -low) + count + 1, 1 << (62 - COARSE_BITS)) << COARSE_BITS
