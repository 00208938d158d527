"""The learner for each detector."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from fraudscore.model.detectors import AnyDetector
from fraudscore.trainer.fitting.boosted import BoostedLearner
from fraudscore.trainer.fitting.holdout import Fold
from fraudscore.trainer.fitting.trials import Learner, Table, Trial, held_rows
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings
lazy from fraudscore.trainer.fitting.challengers import catalogue


def learner_for(settings: Settings) -> Learner:
    return BoostedLearner(settings) if settings.boosts else ChallengerLearner(settings)


class ChallengerLearner:
    takes_unlabelled = True
    needs_trial = False

    def __init__(self, settings: Settings) -> None:
        catalogue.params_of(settings)  # a wrong one is refused before any work
        self._settings = settings
        self.needs_labels = catalogue.needs_labels(settings.detector)
        self.own_threshold = catalogue.default_threshold(settings.detector)

    def fold_count(self, rows: int, quick: bool) -> int:
        return 1

    def try_out(self, table: Table, folds: Sequence[Fold], quick: bool) -> Trial:
        rows = held_rows(folds)
        scores = np.concatenate(
            [self.fit(table.take(fitted)).score(table.matrix[held]) for fitted, held in folds]
        )
        precision = Ranking.of(scores, table.labels[rows] == 1, table.weights[rows]).average_precision()
        return Trial(rows, scores, np.array([1 - (precision or 0)]), lambda: self.fit(table))

    def fit(self, table: Table) -> AnyDetector:
        fitted = catalogue.fit_challenger(
            table.matrix, table.labels, self._settings, table.names, tuple(table.categorical), table.weights
        )
        return cast(AnyDetector, fitted)
