"""Rolling splits in time: train, wait for the labels, and test on the days that follow."""

import logging
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import UsageError
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.cards.retention import DAY
from fraudscore.model.features.kinds import KINDS, Columns
from fraudscore.model.features.transaction import TransactionKind
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.transactions import TransactionFeatures
from fraudscore.trainer.evaluation.backtest_splits import (
    Protocol,
    Split,
    as_labelled_at,
    fitting_splits,
    iso_day,
    rows_of,
    span_of,
)
from fraudscore.trainer.fitting.training import train_and_judge
from fraudscore.trainer.metrics.alerts import Figures
from fraudscore.trainer.metrics.daily_alerts import card_precision, fraud_values, value_caught
from fraudscore.trainer.metrics.figures import Evaluation
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fold:
    split: Split
    evaluation: Evaluation
    figures: Figures
    rivals: dict[str, Figures]

    def facts(self) -> dict[str, Any]:
        split, model = self.split, self.evaluation.model
        return {
            "train_from": iso_day(split.train[0]),
            "train_to": iso_day(split.train[-1]),
            "test_from": iso_day(split.test[0]),
            "test_to": iso_day(split.test[-1]),
            "train_rows": model.provenance.rows,
            "train_frauds": model.provenance.frauds,
            "test_rows": len(self.evaluation.rows),
            "test_frauds": int(self.evaluation.fraud.sum()),
            "k": model.kind.k,
        }


@dataclass(frozen=True)
class Backtest:
    protocol: Protocol
    folds: list[Fold]

    def summary(self) -> dict[str, Any]:
        """The means over the folds, then each fold."""
        return {
            **_means([fold.figures for fold in self.folds]),
            **{name: _means([fold.rivals[name] for fold in self.folds]) for name in self.folds[0].rivals},
            "daily_alerts": self.protocol.daily_alerts,
            "folds": [fold.facts() | fold.figures | fold.rivals for fold in self.folds],
        }

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """For a person to read, by title."""
        summary, cards = self.summary(), f"card_precision_at_{self.protocol.top_cards}"
        scorers = {"model": summary} | {
            name.replace("_", " "): summary[name] for name in self.folds[0].rivals
        }
        shown = ("average_precision", "roc_auc", cards, "fraud_value_caught", "fraud_value_share")
        title = f"Means over the folds, with {self.protocol.daily_alerts:,} alerts a day for the fraud value"
        return {
            "Folds": [
                fold.facts() | {"average_precision": fold.figures["average_precision"]} for fold in self.folds
            ],
            title: [{"scored_by": name} | {key: row[key] for key in shown} for name, row in scorers.items()],
        }


def backtest(history: History, settings: Settings, protocol: Protocol) -> Backtest:
    if not KINDS[history.kind].keeps_cards:
        raise UsageError("backtest needs card transactions: name their columns with --field, as in card=NAME")
    # Every fold is checked before any is trained.
    plans = [(split, *rows_of(history, split)) for split in fitting_splits(history, protocol)]
    features = TransactionFeatures(history)
    folds = []
    for number, (split, trained, tested) in enumerate(plans, 1):
        log.info(
            "fold %d of %d: train %s, test %s", number, len(plans), span_of(split.train), span_of(split.test)
        )
        then = as_labelled_at(history, split.test.start * DAY, trained)
        model = train_and_judge(then, settings, trained, features).model
        evaluation = _evaluate(model, history, features, tested)
        rivals = {}
        if protocol.without_cluster_sums and model.kind.k:
            log.info("fold %d again, without the cluster sums", number)
            blind = _WithoutClusterSums(features)
            # With the sums gone the clusters decide nothing, so they aren't searched for again.
            rival = train_and_judge(then, replace(settings, k=1, clusterer="mst"), trained, blind).model
            rivals["without_cluster_sums"] = _figures(_evaluate(rival, history, blind, tested), protocol)
        rivals["amount_only"] = _figures(evaluation, protocol, evaluation.amounts)
        folds.append(Fold(split, evaluation, _figures(evaluation, protocol), rivals))
    return Backtest(protocol, folds)


@dataclass(frozen=True)
class _WithoutClusterSums:
    """The same features, but with one value in every row of those that come from the clusters."""

    features: TransactionFeatures

    @property
    def locations(self) -> Locations | None:
        return self.features.locations

    def build(
        self, clusters: Ints | None, rows: Ints, columns: Columns | None = None
    ) -> tuple[TransactionKind, Floats]:
        kind, matrix = self.features.build(clusters, rows, columns)
        return kind, _blanked(kind, matrix)

    def matrix(self, kind: TransactionKind, rows: Ints) -> Floats:
        return _blanked(kind, self.features.matrix(kind, rows))


def _blanked(kind: TransactionKind, matrix: Floats) -> Floats:
    matrix[:, kind.spans["clusters"]] = 0
    return matrix


def _evaluate(
    model: Model, history: History, features: TransactionFeatures | _WithoutClusterSums, rows: Ints
) -> Evaluation:
    verdicts = Scorer(model).decide(history.events.take(rows), features.matrix(_kind(model), rows))
    return Evaluation(verdicts, rows, history.labels[rows] == 1, np.ones(len(rows)))


def _figures(evaluation: Evaluation, protocol: Protocol, scores: Floats | None = None) -> Figures:
    """Of the evaluation's own scores and verdicts, or of other `scores` for the same rows."""
    batch, amounts, fraud = evaluation.verdicts.events.transactions, evaluation.amounts, evaluation.fraud
    assert batch is not None and amounts is not None
    figures: Figures = {}
    if scores is None:
        scores = evaluation.verdicts.ranking
        figures = {name: evaluation.figures[name] for name in ("accuracy", "precision", "recall")}
    ranking, at_stake = Ranking.of(scores, fraud), float(fraud_values(amounts, fraud).sum())
    caught = value_caught(amounts, batch.times, scores, fraud, protocol.daily_alerts)
    figures |= {"average_precision": ranking.average_precision(), "roc_auc": ranking.roc_auc()}
    for top in sorted({100, protocol.top_cards}):
        figures[f"card_precision_at_{top}"] = card_precision(batch.cards, batch.times, scores, fraud, top)
    figures |= {"fraud_value": at_stake, "fraud_value_caught": caught}
    figures["fraud_value_share"] = caught / at_stake if at_stake else None
    return figures


def _means(folds: list[Figures]) -> Figures:
    """Each over the folds that have the figure."""
    present = {name: [value for fold in folds if (value := fold[name]) is not None] for name in folds[0]}
    return {name: fmean(values) if values else None for name, values in present.items()}


def _kind(model: Model) -> TransactionKind:
    assert isinstance(model.kind, TransactionKind)
    return model.kind
