"""`real`: confidence-rated stumps. Each branch adds a Newton step on the logistic loss to the log-odds.

Two things make it quick. Rounds run in stages, each on a fresh sample that favours the rows the model gets
wrong, weighted so that its sums stand for all rows. And within a stage, a round searches again only those
features whose last known gain could still be the best.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints, kernel
from fraudscore.model.errors import UsageError
from fraudscore.trainer.fitting.boosting.binning import MISSING, Binned, Bins
from fraudscore.trainer.fitting.boosting.categories import add_prior
from fraudscore.trainer.fitting.boosting.records import Examples, Stump

FIRST_STAGE_ROUNDS = 6
STAGE_ROUNDS = 24
SAMPLE_ROWS = 32_768
SAMPLE_SHARE = 1 / 10
# Every row gets this much of the mean error on top of its own, which bounds the weight of a sampled row.
ERROR_FLOOR = 0.3
# Where fraud is rare the loss is nearly flat, and a full Newton step would overshoot by hundreds.
LONGEST_STEP = 3.0


@dataclass(frozen=True)
class Shrinkage:
    learning_rate: float = 0.5
    l2: float = 2.0  # added to each branch's curvature
    feature_share: float = 1.0  # of the features, drawn afresh, that each stage may use

    def __post_init__(self) -> None:
        for name in ("learning_rate", "feature_share"):
            if not 0 < getattr(self, name) <= 1:
                raise UsageError(f"{name} must be above 0 and at most 1, not {getattr(self, name)}")
        if not 0 <= self.l2 < math.inf:
            raise UsageError(f"l2 must be 0 or more, not {self.l2}")


class Split(NamedTuple):
    gain: float
    cut: int  # how many bins of `order` go below
    order: Ints | None  # of a category's bins; numeric bins are in order already
    below: float
    above: float
    missing: float


def real(examples: Examples, shrinkage: Shrinkage, seed: int) -> Iterator[Stump]:
    """Stumps that add up to the log-odds of fraud. The first one carries the base rate."""
    random = np.random.default_rng(seed)
    binned = Binned.of(examples, random)
    has_missing = binned.bins.min(axis=1) == MISSING
    base = examples.odds
    odds, offset = np.full(len(examples.fraud), base), math.log(base)
    curves = [np.zeros(size) for size in binned.sizes]
    rounds = 0
    while True:
        stage = _Stage(examples, binned, odds, curves, shrinkage, random)
        for _ in range(min(max(rounds // 2, FIRST_STAGE_ROUNDS), STAGE_ROUNDS)):
            feature, split = stage.boost()
            missing = split.missing + offset if has_missing[feature] else math.nan
            values = (split.below + offset, split.above + offset, missing)
            if split.order is None:
                yield Stump(feature, _threshold(binned.edges[feature], split.cut), *values)
            else:
                yield Stump(feature, 0.0, *values, tuple(sorted((split.order[split.cut :] - 1).tolist())))
            rounds, offset = rounds + 1, 0.0
        for feature, change in stage.changes.items():
            _scale_odds(odds, binned.bins[feature], np.exp(change))
        np.clip(odds, 1e-100, 1e100, out=odds)


def _threshold(edges: Floats, cut: int) -> float:
    """A stump that only tells present from missing has one value on both sides, and any threshold will do."""
    return float(edges[cut - 1]) if cut else 0.0


class _Stage:
    def __init__(
        self, examples: Examples, binned: Binned, odds: Floats, curves: list[Floats], shrinkage: Shrinkage,
        random: np.random.Generator,
    ) -> None:  # fmt: skip
        self.changes: dict[int, Floats] = {}  # what this stage has added to each bin of a feature
        self._curves, self._shrinkage, self._categorical = curves, shrinkage, examples.categorical
        rows, self._weights = _sample(examples, odds, random)
        self._bins = binned.bins if len(rows) == len(odds) else binned.bins.take(rows, axis=1)
        self._odds, self._fraud = odds[rows], examples.fraud[rows]
        self._slopes = np.empty((len(rows), 2))
        allowed = random.permutation(len(curves))[: math.ceil(shrinkage.feature_share * len(curves))]
        self._queue = [(-math.inf, feature) for feature in sorted(allowed.tolist())]

    def boost(self) -> tuple[int, Split]:
        _fill_slopes(self._odds, self._fraud, self._weights, self._slopes)
        fresh: dict[int, Split] = {}
        while (feature := self._queue[0][1]) not in fresh:
            fresh[feature] = self._search(feature)
            # Coarsened, so that equal gains go to the first feature and not where rounding sends them.
            heapq.heapreplace(self._queue, (-float(np.float32(fresh[feature].gain)), feature))
        split = fresh[feature]
        change = np.full(len(self._curves[feature]), split.below)
        change[slice(split.cut + 1, None) if split.order is None else split.order[split.cut :]] = split.above
        change[MISSING] = split.missing
        self._curves[feature] += change
        self.changes[feature] = self.changes.get(feature, 0.0) + change
        _scale_odds(self._odds, self._bins[feature], np.exp(change))
        return feature, split

    def _search(self, feature: int) -> Split:
        curve, shrinkage = self._curves[feature], self._shrinkage
        sums, order = np.zeros((len(curve), 2)), None
        _add_slopes(self._bins[feature], self._slopes, sums)
        if feature in self._categorical:
            add_prior(sums[1:], curve[1:])
            order = 1 + np.argsort(sums[1:, 0] / (sums[1:, 1] + 1e-12), kind="stable")
            sums[1:] = sums[order]
        gain, cut, below, above, missing = _best_cut(sums, shrinkage.l2 + 1e-12, LONGEST_STEP)
        rate = shrinkage.learning_rate
        return Split(gain, cut, order, rate * (below if cut else above), rate * above, rate * missing)


def _sample(examples: Examples, odds: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Rows drawn in proportion to their error, and their weights."""
    size = max(SAMPLE_ROWS, SAMPLE_SHARE * len(odds))
    if len(odds) <= size:
        return np.arange(len(odds)), examples.weights
    chances = np.empty(len(odds))
    _fill_errors(odds, examples.fraud, examples.weights, chances)
    total = chances.sum()
    chances += ERROR_FLOOR * total / examples.weights.sum() * examples.weights
    chances *= size / (total * (1 + ERROR_FLOOR))
    rows = np.flatnonzero(random.random(len(odds), np.float32) < chances)
    return rows, examples.weights[rows] / np.minimum(chances[rows], 1)


@kernel
def _fill_errors(odds: Floats, fraud: Bools, weights: Floats, errors: Floats) -> None:
    for row in range(len(odds)):
        errors[row] = weights[row] * (1.0 if fraud[row] else odds[row]) / (1 + odds[row])


@kernel
def _fill_slopes(odds: Floats, fraud: Bools, weights: Floats, slopes: Floats) -> None:
    """The first and second derivatives of each row's log-likelihood."""
    for row in range(len(odds)):
        clean = 1 / (1 + odds[row])
        chance = odds[row] * clean
        slopes[row, 0] = weights[row] * (fraud[row] - chance)
        slopes[row, 1] = weights[row] * chance * clean


@kernel
def _scale_odds(odds: Floats, bins: Bins, factors: Floats) -> None:
    for row in range(len(odds)):
        odds[row] *= factors[bins[row]]


@kernel
def _add_slopes(bins: Bins, slopes: Floats, sums: Floats) -> None:
    for row in range(len(bins)):
        at, slope, curvature = bins[row], slopes[row, 0], slopes[row, 1]
        sums[at, 0] += slope
        sums[at, 1] += curvature


@kernel
def _best_cut(sums: Floats, l2: float, longest: float) -> tuple[float, int, float, float, float]:
    """The gain, how many bins go below, and the steps below, above and when missing."""

    def newton(slope: float, curvature: float) -> tuple[float, float]:
        curvature = max(curvature, 0.0) + l2
        step = min(max(slope / curvature, -longest), longest)
        return step, step * (slope - 0.5 * step * curvature)

    all_slope = all_curvature = slope = curvature = 0.0
    for at in range(1, len(sums)):
        all_slope += sums[at, 0]
        all_curvature += sums[at, 1]
    missing, missing_gain = newton(sums[0, 0], sums[0, 1])
    best = (-1.0, 0, 0.0, 0.0, missing)
    for cut in range(len(sums) - 1):
        below, below_gain = newton(slope, curvature)
        above, above_gain = newton(all_slope - slope, all_curvature - curvature)
        if below_gain + above_gain + missing_gain > best[0] * (1 + 1e-9):
            best = (below_gain + above_gain + missing_gain, cut, below, above, missing)
        slope += sums[cut + 1, 0]
        curvature += sums[cut + 1, 1]
    return best
