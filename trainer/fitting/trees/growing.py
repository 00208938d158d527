"""Boosting trees on top of a few stumps.

Nearly all rows are plainly clean and teach a tree nothing. So the stumps first choose a pool of rows, and
each stage of trees is grown on a small sample of it. Both favour the rows that are still in doubt, and
are weighted to stand for all.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import structs
lazy import lightgbm

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.trainer.fitting.boosting.calibration import Calibration
from fraudscore.trainer.fitting.boosting.fit import Booster, raw_scores
from fraudscore.trainer.fitting.boosting.real import LONGEST_STEP, SAMPLE_ROWS
from fraudscore.trainer.fitting.boosting.records import ORDINARY_ROWS, Examples
from fraudscore.trainer.fitting.holdout import evenly_by_weight, sample_rows
from fraudscore.trainer.fitting.trees.coding import Coded
from fraudscore.trainer.fitting.trees.conversion import Tree, add_values, as_arrays, read_trees

FIRST_ROUNDS = 50
POOL_ROWS = 80_000
STAGE_ROWS = 10_000
STAGE_TREES = 50
LEAVES_PER_LEVEL = 4
# A row's chance goes with this power of its error, plus this share of the mean, which bounds its weight.
ERROR_POWER, ERROR_FLOOR = 0.6, 0.2

_LIGHTGBM = frozendict(
    objective="binary",
    min_sum_hessian_in_leaf=0.4,
    min_data_in_leaf=5,
    min_data_per_group=10,
    cat_smooth=3,
    cat_l2=3,
    max_delta_step=LONGEST_STEP,
    max_bin=63,
    bin_construct_sample_cnt=3000,
    enable_bundle=False,
    # On samples this small, threads are better spent on folds. One also gives the same trees anywhere.
    num_threads=1,
    deterministic=True,
    force_col_wise=True,
    verbosity=-1,
)


class Pace(NamedTuple):
    # Stumps fit an interaction as best they can, and trees are slow to undo that. So they start from few
    # stumps, at this share of their strength.
    strength: float
    params: Mapping[str, float]  # LightGBM's


BRISK = Pace(0.5, frozendict(learning_rate=0.12, feature_fraction_bynode=0.4, lambda_l2=2))
GENTLE = Pace(0.25, frozendict(learning_rate=0.05, feature_fraction=0.5, lambda_l2=5))


class Grower:
    """One run of boosting. `held` are features whose log-odds it keeps up to date, in `held_raw`."""

    def __init__(
        self,
        examples: Examples,
        booster: Booster,
        rounds: int,
        depth: int,
        pace: Pace,
        held: Floats | None = None,
    ) -> None:
        self._random = np.random.default_rng(booster.seed)
        leaves = min(2**depth, LEAVES_PER_LEVEL * depth)
        self._params = {**_LIGHTGBM, **pace.params, "max_depth": depth, "num_leaves": leaves}
        self._stumps = _first_stage(examples, booster, rounds, pace.strength)
        rows, weights = _doubtful(examples, self._stumps.score(examples.matrix), POOL_ROWS, self._random)
        self._pool = examples.sample(rows, weights)
        self._coded = Coded.of(self._pool, self._random)
        self._ordinary = evenly_by_weight(weights * ~self._pool.fraud, ORDINARY_ROWS)
        self._raw = raw_scores(self._stumps, self._pool.matrix)
        self._held = self._pool.matrix[:0] if held is None else held
        self.held_raw = raw_scores(self._stumps, self._held)
        self._trees: list[Tree] = []
        self._counts = {0: 0}  # of trees, by how many were asked for: a stage ends early if nothing splits

    def advance_to(self, trees: int) -> Floats:
        """Grow that many trees in all, and give `held_raw`."""
        while (done := max(self._counts)) < trees:
            count = min(trees - done, STAGE_TREES)
            stage = self._grow(count)
            add_values(stage, (self._pool.matrix, self._raw), (self._held, self.held_raw))
            self._trees += stage
            self._counts[done + count] = len(self._trees)
        return self.held_raw

    def detector(self, trees: int) -> Stumps:
        """As it was once it had advanced to that many trees. It is not calibrated."""
        self.advance_to(trees)
        if not (kept := self._trees[: self._counts[trees]]):
            return self._stumps
        base = self._stumps.base + math.fsum(tree.mean for tree in kept)
        return structs.replace(self._stumps, base=base, trees=as_arrays(kept))

    def _grow(self, count: int) -> list[Tree]:
        pool, coded = self._pool, self._coded
        rows, weights = _doubtful(pool, Calibration().probability(self._raw), STAGE_ROWS, self._random)
        sample = lightgbm.Dataset(
            coded.matrix[rows],
            pool.fraud[rows],
            weight=weights,
            init_score=self._raw[rows],
            categorical_feature=list(coded.categories),
        )
        params = self._params | {"seed": int(self._random.integers(2**31))}
        booster = lightgbm.train(params, sample, count, keep_training_booster=True)
        return read_trees(booster, coded, self._ordinary)


def _first_stage(examples: Examples, booster: Booster, rounds: int, strength: float) -> Stumps:
    rows, weights = sample_rows(examples.fraud.view(np.int8), SAMPLE_ROWS, booster.seed)
    sample = examples.sample(rows, weights * examples.weights[rows])
    stumps = booster.fit(sample, rounds)
    return Calibration(strength, (1 - strength) * math.log(sample.odds)).fold_into(stumps)


def _doubtful(
    examples: Examples, scores: Floats, size: int, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """About `size` rows, likelier where their scores are wrong, and how many rows each stands for."""
    if len(scores) <= size:
        return np.arange(len(scores)), examples.weights
    errors = np.abs(examples.fraud - scores) ** ERROR_POWER + 1e-9
    chances = examples.weights * (errors + ERROR_FLOOR * np.average(errors, weights=examples.weights))
    # No chance can pass 1, and each scaling hands what that cuts off to the other rows.
    chances *= size / chances.sum()
    for _ in range(3):
        chances *= size / np.minimum(chances, 1).sum()
    rows = np.flatnonzero(random.random(len(scores)) < chances)
    return rows, examples.weights[rows] / np.minimum(chances[rows], 1)
