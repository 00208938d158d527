"""The rows that a model may learn from, samples of them, and their features."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.kinds import AnyKind
from fraudscore.trainer.clusters.candidates import Clustering
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.matrices import FeatureSource
from fraudscore.trainer.fitting.holdout import LEAST_PER_CLASS, Holdout, Labels, hold_out, sample_rows
from fraudscore.trainer.fitting.trials import Learner, Table, Trial
from fraudscore.trainer.metrics.figures import HOW_TO_LABEL
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

SEARCHED_ROWS = 60_000


@dataclass(frozen=True)
class Sample:
    rows: Ints  # in the history, ascending
    weights: Floats  # how many rows each stands for


@dataclass(frozen=True)
class TrainingData:
    history: History
    settings: Settings
    learner: Learner
    features: FeatureSource
    rows: Ints  # those that the learner can use, ascending
    columns: Columns  # those of the history's that become features

    @classmethod
    def of(
        cls,
        history: History,
        settings: Settings,
        learner: Learner,
        features: FeatureSource,
        offered: Ints | None,
    ) -> Self:
        rows = np.arange(len(history)) if offered is None else np.sort(offered)
        if not len(rows):
            raise FraudscoreError("there are no rows to train on")
        if learner.needs_labels:
            _require_both_classes(history.labels[rows])
        usable = rows if learner.takes_unlabelled else rows[history.labels[rows] >= 0]
        return cls(history, settings, learner, features, usable, history.columns)

    def sample(self, most: int) -> Sample:
        labels = self.history.labels[self.rows]
        # Only the stumps take weights. For the others, fraud must keep its share of the labelled rows.
        strata = labels if self.settings.boosts else np.minimum(labels, 0)
        chosen, weights = sample_rows(strata, most, self.settings.seed)
        return Sample(self.rows[chosen], weights)

    def table(self, clustering: Clustering | None, sample: Sample) -> tuple[AnyKind, Table]:
        kind, matrix = self.features.build(
            clustering.clusters if clustering else None, sample.rows, self.columns
        )
        categories = sorted(kind.columns.categories.items())
        counts = {kind.position[name]: len(values) for name, values in categories}
        labels = self.history.labels[sample.rows]
        return kind, Table(matrix, labels, sample.weights, kind.names, counts, kind.keeps_cards)

    def trial(self, table: Table, sample: Sample) -> Trial | None:
        holdout = self.hold_out(sample, quick=False)
        if holdout is None:
            log.warning(
                "with under %d rows of a class, none is held out, and nothing is picked", LEAST_PER_CLASS
            )
            return None
        trial = self.learner.try_out(table, holdout.folds, quick=False)
        how = "the newest, each period against those before it" if holdout.by_time else "at random"
        log.info("held out: %s rows (%s)", f"{len(trial.rows):,}", how)
        for name, value in sorted(trial.picked.items()):
            given = getattr(self.settings, name, None) == value
            log.info("%s: %g (%s)", name, value, "as given" if given else "picked")
        return trial

    def hold_out(self, sample: Sample, quick: bool) -> Holdout | None:
        history, folds = self.history, self.learner.fold_count(len(sample.rows), quick)
        times = None if history.times is None else history.times[sample.rows]
        return hold_out(history.labels[sample.rows], times, folds, self.settings.seed)


def _require_both_classes(labels: Labels) -> None:
    frauds, clean = np.count_nonzero(labels == 1), np.count_nonzero(labels == 0)
    if not (frauds or clean):
        raise FraudscoreError(f"no row has a label: {HOW_TO_LABEL}. Without labels, try --detector pca")
    if not (frauds and clean):
        raise FraudscoreError(
            f"the data has only one class: all {frauds + clean:,} labelled rows are "
            f"{'fraud' if frauds else 'clean'}, and training needs both fraud and clean rows"
        )
