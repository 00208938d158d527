"""Fitting any detector to a matrix of features, and trying it on rows that are held out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, cast

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors import AnyDetector
from fraudscore.trainer.fitting.boosting.calibration import Calibration
from fraudscore.trainer.fitting.boosting.fit import Booster
from fraudscore.trainer.fitting.boosting.records import Examples
from fraudscore.trainer.fitting.boosting.stopping import CHECKPOINTS, best_checkpoint
from fraudscore.trainer.fitting.holdout import RANDOM_FOLDS, Fold, Labels
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings
lazy from fraudscore.trainer.fitting.challengers import catalogue
lazy from fraudscore.trainer.fitting.challengers.catalogue import fill_labels
lazy from fraudscore.trainer.fitting.challengers.sample import undersample

log = logging.getLogger(__name__)

UNTRIED_ROUNDS = 100
LEAST_GAIN = 0.01
QUICK_ROUNDS = 700
# The stumps are tried on as many folds as hold about this many rows between them.
FOLD_ROWS = 1_200_000
QUICK_FOLD_ROWS = 150_000
WIDE, NOISY_ROWS, WIDE_FEATURE_SHARE = 50, 100_000, 0.2
FEW_ROUNDS, FINE_LEARNING_RATE = 50, 0.1


@dataclass(frozen=True)
class Table:
    matrix: Floats
    labels: Labels
    weights: Floats  # how many rows each stands for
    names: Sequence[str]
    categorical: Mapping[int, int]  # for a column of codes, how many there are

    def take(self, rows: Ints) -> Table:
        return replace(self, matrix=self.matrix[rows], labels=self.labels[rows], weights=self.weights[rows])

    def examples(self) -> Examples:
        return Examples(self.matrix, self.labels == 1, self.weights, self.categorical)


class Recipe(NamedTuple):
    """How to fit the stumps that did best."""

    booster: Booster
    rounds: int
    calibration: Calibration | None


@dataclass(frozen=True)
class Trial:
    """What held-out rows showed."""

    rows: Ints
    scores: Floats
    losses: Floats  # the parts of the loss: one for each row, where it can be so divided
    recipe: Recipe | None = None

    @property
    def loss(self) -> float:
        return float(self.losses.sum())

    def beats(self, other: Trial, standard_errors: float) -> bool:
        """By more than chance, and by enough to matter. Both are trials of one learner on the same rows."""
        gains = other.losses - self.losses
        chance = standard_errors * gains.std() * np.sqrt(len(gains))
        return bool(gains.sum() > max(chance, LEAST_GAIN * other.loss))


class Learner(Protocol):
    @property
    def needs_labels(self) -> bool: ...

    @property
    def takes_unlabelled(self) -> bool: ...

    @property
    def own_threshold(self) -> float | None:
        """The threshold that the method itself sets, if any. It is not replaced unless the user asks."""

    @property
    def needs_trial(self) -> bool:
        """Whether fitting takes anything from a trial."""

    def fold_count(self, rows: int, quick: bool) -> int: ...

    def try_out(self, table: Table, folds: Sequence[Fold], quick: bool) -> Trial:
        """A `quick` trial only has to rank one set of features against another."""

    def fit(self, table: Table, trial: Trial | None) -> AnyDetector: ...


def learner_for(settings: Settings) -> Learner:
    return StumpLearner(settings) if settings.boosts else ChallengerLearner(settings)


class StumpLearner:
    needs_labels = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._booster = Booster.from_params(settings.algorithm, settings.seed, settings.params)
        self.takes_unlabelled = settings.propagate_labels
        self.own_threshold = 0.5 if self._booster.counts_votes else None
        self.needs_trial = settings.rounds is None or not self._booster.counts_votes

    def fold_count(self, rows: int, quick: bool) -> int:
        return min(max((QUICK_FOLD_ROWS if quick else FOLD_ROWS) // rows, 1), RANDOM_FOLDS)

    def try_out(self, table: Table, folds: Sequence[Fold], quick: bool) -> Trial:
        best = self._try(self._booster, table, folds, quick)
        if quick or self._booster.algorithm != "real":
            return best
        rows, width = table.matrix.shape
        # Where many features each say a little, a greedy choice among all of them mostly follows noise.
        if width >= WIDE and rows <= NOISY_ROWS:
            best = self._vary(best, "feature_share", WIDE_FEATURE_SHARE, table, folds)
        # A fit that peaks this early is a few coarse steps, and many finer ones follow the data better.
        if self._settings.rounds is None and best.recipe and best.recipe.rounds <= FEW_ROUNDS:
            best = self._vary(best, "learning_rate", FINE_LEARNING_RATE, table, folds)
        return best

    def fit(self, table: Table, trial: Trial | None) -> AnyDetector:
        untried = Recipe(self._booster, self._settings.rounds or UNTRIED_ROUNDS, None)
        booster, rounds, calibration = (trial and trial.recipe) or untried
        return booster.fit(self._examples(table), rounds, calibration)

    def _try(self, booster: Booster, table: Table, folds: Sequence[Fold], quick: bool) -> Trial:
        checkpoints = [rounds for rounds in CHECKPOINTS if not quick or rounds <= QUICK_ROUNDS]
        pairs = ((self._examples(table.take(fitted)), table.take(held).examples()) for fitted, held in folds)
        best = best_checkpoint(
            booster, pairs, [self._settings.rounds] if self._settings.rounds else checkpoints
        )
        rows = np.concatenate([fold.held for fold in folds])
        return Trial(rows, best.scores, best.losses, Recipe(booster, best.rounds, best.calibration))

    def _vary(self, best: Trial, name: str, value: float, table: Table, folds: Sequence[Fold]) -> Trial:
        """The better of `best` and a trial with one setting changed, unless the user has given that one."""
        if name in self._settings.params or best.recipe is None:
            return best
        booster = best.recipe.booster
        booster = replace(booster, shrinkage=replace(booster.shrinkage, **{name: value}))
        tried = self._try(booster, table, folds, quick=False)
        if tried.loss >= best.loss:
            return best
        log.info("%s: %g (picked)", name, value)
        return tried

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


class ChallengerLearner:
    takes_unlabelled = True
    needs_trial = False

    def __init__(self, settings: Settings) -> None:
        catalogue.params_of(settings)  # a wrong one is refused before any work
        self._settings = settings
        self._fit = catalogue.fit_challenger
        self.needs_labels = catalogue.needs_labels(settings.detector)
        self.own_threshold = catalogue.default_threshold(settings.detector)

    def fold_count(self, rows: int, quick: bool) -> int:
        return 1

    def try_out(self, table: Table, folds: Sequence[Fold], quick: bool) -> Trial:
        rows = np.concatenate([fold.held for fold in folds])
        scores = np.concatenate(
            [self.fit(table.take(fitted), None).score(table.matrix[held]) for fitted, held in folds]
        )
        precision = Ranking.of(scores, table.labels[rows] == 1, table.weights[rows]).average_precision()
        return Trial(rows, scores, np.array([1 - (precision or 0)]))

    def fit(self, table: Table, trial: Trial | None) -> AnyDetector:
        fitted = self._fit(
            table.matrix, table.labels, self._settings, table.names, tuple(table.categorical), table.weights
        )
        return cast(AnyDetector, fitted)
