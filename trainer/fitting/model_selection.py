"""Picking, on held-out rows, what the settings leave open."""

import logging
from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.decision.model import AnyKind
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer.clusters.candidates import (
    UNTRIED_K,
    Clustering,
    clusterings,
    describe_sizes,
    ks_to_try,
)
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


class Picker:
    """`rows` are those that the learner can use, of the ones offered."""

    def __init__(
        self,
        history: History,
        settings: Settings,
        learner: Learner,
        features: FeatureSource,
        offered: Ints | None,
    ) -> None:
        self._history, self._settings, self._learner, self._features = history, settings, learner, features
        rows = np.arange(len(history)) if offered is None else np.sort(offered)
        if not len(rows):
            raise FraudscoreError("there are no rows to train on")
        if learner.needs_labels:
            _require_both_classes(history.labels[rows])
        self.rows = rows if learner.takes_unlabelled else rows[history.labels[rows] >= 0]

    def sample(self, most: int) -> Sample:
        labels = self._history.labels[self.rows]
        # Only the stumps take weights. For the others, fraud must keep its share of the labelled rows.
        strata = labels if self._settings.boosts else np.minimum(labels, 0)
        chosen, weights = sample_rows(strata, most, self._settings.seed)
        return Sample(self.rows[chosen], weights)

    def table(self, clustering: Clustering | None, sample: Sample) -> tuple[AnyKind, Table]:
        kind, matrix = self._features.build(clustering.clusters if clustering else None, sample.rows)
        categories = sorted(kind.columns.categories.items())
        counts = {kind.names.index(name): len(values) for name, values in categories}
        return kind, Table(matrix, self._history.labels[sample.rows], sample.weights, kind.names, counts)

    def clustering(self, fitted_rows: int) -> Clustering | None:
        locations, settings = self._features.locations, self._settings
        if locations is None:
            if settings.k is not None or settings.clusterer is not None:
                raise UsageError("--k and --clusterer need locations with coordinates: give --locations FILE")
            return None
        sample = self.sample(SEARCHED_ROWS)
        searches = settings.k is None and settings.detector != "rules"
        if holdout := self._hold_out(sample, quick=True) if searches else None:
            ks = ks_to_try(self._history.kind, len(locations), fitted_rows)
            best, why = self._best_of(clusterings(locations, ks, settings), sample, holdout), "picked"
        else:
            (best,) = clusterings(locations, [settings.k or min(UNTRIED_K, len(locations))], settings)
            why = "as given" if settings.k else "the default"
        log.info("k: %d (%s), by %s; cluster sizes %s", best.k, why, best.method, describe_sizes(best.sizes))
        return best

    def trial(self, table: Table, sample: Sample) -> Trial | None:
        holdout = self._hold_out(sample, quick=False)
        if holdout is None:
            log.warning(
                "with under %d rows of a class, none is held out, and nothing is picked", LEAST_PER_CLASS
            )
            return None
        trial = self._learner.try_out(table, holdout.folds, quick=False)
        how = "the newest, each period against those before it" if holdout.by_time else "at random"
        log.info("held out: %s rows (%s)", f"{len(trial.rows):,}", how)
        for name, value in sorted(trial.picked.items()):
            given = getattr(self._settings, name, None) == value
            log.info("%s: %g (%s)", name, value, "as given" if given else "picked")
        return trial

    def _best_of(self, candidates: list[Clustering], sample: Sample, holdout: Holdout) -> Clustering:
        """The candidates are in rising k, and a larger one has to earn its place."""
        # Each cluster costs a worker time on every transaction, and nothing much on a summary.
        standard_errors = 2 if self._history.kind == "transaction" else 1
        best, best_trial = candidates[0], None
        for tried in candidates:
            trial = self._learner.try_out(self.table(tried, sample)[1], holdout.folds, quick=True)
            log.info("trying k = %d (%s): held-out loss %.4g", tried.k, tried.method, trial.loss)
            if best_trial is None or trial.beats(best_trial, standard_errors):
                best, best_trial = tried, trial
        return best

    def _hold_out(self, sample: Sample, quick: bool) -> Holdout | None:
        history, folds = self._history, self._learner.fold_count(len(sample.rows), quick)
        times = None if history.times is None else history.times[sample.rows]
        return hold_out(history.labels[sample.rows], times, folds, self._settings.seed)


def _require_both_classes(labels: Labels) -> None:
    frauds, clean = np.count_nonzero(labels == 1), np.count_nonzero(labels == 0)
    if not (frauds or clean):
        raise FraudscoreError(f"no row has a label: {HOW_TO_LABEL}. Without labels, try --detector pca")
    if not (frauds and clean):
        raise FraudscoreError(
            f"the data has only one class: all {frauds + clean:,} labelled rows are "
            f"{'fraud' if frauds else 'clean'}, and training needs both fraud and clean rows"
        )
