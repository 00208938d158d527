"""Learning the default detector: stumps, and trees on top of them where those clearly help."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.boosting.fit import Booster
from fraudscore.trainer.fitting.boosting.records import Examples
from fraudscore.trainer.fitting.boosting.stopping import Checkpoint, Schedule, StumpRun
from fraudscore.trainer.fitting.holdout import RANDOM_FOLDS, Fold
from fraudscore.trainer.fitting.trees.growing import BRISK, FIRST_ROUNDS, GENTLE, STAGE_TREES, Grower, Pace
from fraudscore.trainer.fitting.trials import Table, Trial, held_rows
from fraudscore.trainer.settings import Settings
lazy from fraudscore.trainer.fitting.challengers.catalogue import fill_labels
lazy from fraudscore.trainer.fitting.challengers.sample import undersample

CHECKPOINTS = (25, 50, 100, 150, 200, 300, 450, 700, 1000, 1500, 2200, 3000)
# Each tree costs a worker time on every event, so more of them must gain more than stumps must.
TREES = Schedule((STAGE_TREES // 2, *range(STAGE_TREES, 601, STAGE_TREES)), least_gain=0.005)
AUTO_DEPTH = 6
FEW_TREES = 100
TREES_STANDARD_ERRORS = 2
# All later checkpoints of stumps together gain less than this many times what the last one did.
GAINS_TO_COME, SAFE_LEAD = 3, 0.25
UNTRIED_ROUNDS = 100
QUICK_ROUNDS = 700
# The stumps are tried on as many folds as hold about this many rows between them.
FOLD_ROWS = 1_200_000
QUICK_FOLD_ROWS = 150_000
WIDE, NOISY_ROWS, WIDE_FEATURE_SHARE = 50, 100_000, 0.2
FEW_ROUNDS, FINE_LEARNING_RATE = 50, 0.1
# A card's many features overlap, and finer steps share the weight among them.
FEW_ROUNDS_OF_CARDS = 100


class BoostedLearner:
    needs_labels = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._booster = Booster.from_params(settings.algorithm, settings.seed, settings.params)
        auto = AUTO_DEPTH if settings.boosts_log_odds else 1
        self._depth = auto if settings.depth == "auto" else settings.depth
        self.takes_unlabelled = settings.propagate_labels
        self.own_threshold = 0.5 if self._booster.counts_votes else None
        self.needs_trial = settings.rounds is None or not self._booster.counts_votes

    def fold_count(self, rows: int, quick: bool) -> int:
        return min(max((QUICK_FOLD_ROWS if quick else FOLD_ROWS) // rows, 1), RANDOM_FOLDS)

    def try_out(self, table: Table, folds: Sequence[Fold], quick: bool) -> Trial:
        if quick or self._depth == 1:
            *_, stumps = self._try_stumps(self._booster, table, folds, quick)
            return stumps if quick else self._refined(stumps, table, folds)
        trees = self._try_trees(table, folds, BRISK)
        # As with stumps, a fit that peaks early is a few coarse steps, and finer ones may do better.
        if trees.picked["trees"] <= FEW_TREES:
            trees = min(trees, self._try_trees(table, folds, GENTLE), key=lambda trial: trial.loss)
        if self._settings.depth != "auto":
            return trees
        last = np.inf
        for stumps in self._try_stumps(self._booster, table, folds, quick):
            # Rounds gain less and less, so stumps that are this far behind can't catch up.
            still_to_gain = GAINS_TO_COME * (last - stumps.loss)
            hopeless = stumps.loss - still_to_gain > (1 + SAFE_LEAD) * trees.loss
            if hopeless and trees.beats(stumps, TREES_STANDARD_ERRORS):
                return trees
            last = stumps.loss
        stumps = self._refined(stumps, table, folds)
        return trees if trees.beats(stumps, TREES_STANDARD_ERRORS) else stumps

    def fit(self, table: Table) -> Stumps:
        if self._settings.depth in ("auto", 1):
            return self._booster.fit(self._examples(table), self._settings.rounds or UNTRIED_ROUNDS)
        return self.sketch(table)

    def sketch(self, table: Table) -> Stumps:
        """A small fit, as deep as the settings allow. It is not calibrated."""
        if self._depth == 1:
            return self._booster.fit(self._examples(table), UNTRIED_ROUNDS)
        return self._grower(table, BRISK).detector(STAGE_TREES)

    def _try_stumps(
        self, booster: Booster, table: Table, folds: Sequence[Fold], quick: bool
    ) -> Iterator[Trial]:
        """Each is better than the one before."""
        given, rows = self._settings.rounds, held_rows(folds)
        schedule = Schedule([given] if given else [n for n in CHECKPOINTS if not quick or n <= QUICK_ROUNDS])
        progress = Progress("rounds boosted on the folds so far")
        runs = [
            StumpRun(booster, self._examples(table.take(fitted)), table.take(held).matrix, progress)
            for fitted, held in folds
        ]
        picked = dict(vars(booster.shrinkage).items() - vars(self._booster.shrinkage).items())
        for best in schedule.improvements(
            lambda rounds: np.concatenate([run.advance_to(rounds) for run in runs]),
            table.labels[rows] == 1,
            table.weights[rows],
        ):
            votes = (best.raw + best.rounds) / (2 * best.rounds)
            yield Trial(
                rows,
                votes if booster.counts_votes else best.calibration.probability(best.raw),
                best.losses,
                partial(self._fit_stumps, booster, table, best),
                picked if given else picked | {"rounds": best.rounds},
            )

    def _fit_stumps(self, booster: Booster, table: Table, best: Checkpoint) -> Stumps:
        return booster.fit(self._examples(table), best.rounds, best.calibration)

    def _refined(self, best: Trial, table: Table, folds: Sequence[Fold]) -> Trial:
        """The stumps again with one setting changed at a time, where that may help and the user gave none."""
        booster, (rows, width) = self._booster, table.matrix.shape

        def vary(name: str, value: float) -> None:
            nonlocal best, booster
            if self._settings.boosts_log_odds and name not in self._settings.params:
                varied = replace(booster, shrinkage=replace(booster.shrinkage, **{name: value}))
                *_, tried = self._try_stumps(varied, table, folds, quick=False)
                if tried.loss < best.loss:
                    best, booster = tried, varied

        # Where many features each say a little, a greedy choice among all of them mostly follows noise.
        if width >= WIDE and rows <= NOISY_ROWS:
            vary("feature_share", WIDE_FEATURE_SHARE)
        # A fit that peaks this early is a few coarse steps, and many finer ones follow the data better.
        if best.picked.get("rounds", np.inf) <= (FEW_ROUNDS_OF_CARDS if table.of_cards else FEW_ROUNDS):
            vary("learning_rate", FINE_LEARNING_RATE)
        return best

    def _try_trees(self, table: Table, folds: Sequence[Fold], pace: Pace) -> Trial:
        """The fit to all rows grows beside those of the folds, so that a spare core makes it free."""
        rows, progress = held_rows(folds), Progress("trees grown")
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            growers = list(pool.map(lambda fold: self._grower(table, pace, fold), [*folds, None]))

            def advance_to(trees: int) -> Floats:
                raw = np.concatenate(list(pool.map(lambda grower: grower.advance_to(trees), growers)))
                progress.advance(trees - progress.done)
                return raw

            *_, best = TREES.improvements(advance_to, table.labels[rows] == 1, table.weights[rows])
        whole = growers[-1]
        return Trial(
            rows,
            best.calibration.probability(best.raw),
            best.losses,
            lambda: best.calibration.fold_into(whole.detector(best.rounds)),
            {"depth": self._depth, "trees": best.rounds},
        )

    def _grower(self, table: Table, pace: Pace, fold: Fold | None = None) -> Grower:
        fitted, held = (table.take(fold.fitted), table.take(fold.held).matrix) if fold else (table, None)
        rounds = self._settings.rounds or FIRST_ROUNDS
        return Grower(self._examples(fitted), self._booster, rounds, self._depth, pace, held)

    def _examples(self, table: Table) -> Examples:
        settings = self._settings
        if settings.propagate_labels and (table.labels < 0).any():
            table = replace(
                table, labels=fill_labels(table.matrix, table.labels, settings, tuple(table.categorical))
            )
            table = table.take(np.flatnonzero(table.labels >= 0))
        if settings.undersample:
            random = np.random.default_rng(settings.seed)
            rows = undersample(np.arange(len(table.labels)), table.labels, settings.undersample, random)
            table = replace(table.take(rows), weights=np.ones(len(rows)))
        return table.examples()
