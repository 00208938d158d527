"""Judging a model's verdicts against labels."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.matrices import events_at, model_features
from fraudscore.trainer.metrics.alerts import Figures, outcome, share
from fraudscore.trainer.metrics.daily_alerts import card_precision
from fraudscore.trainer.metrics.ranking import Ranking

log = logging.getLogger(__name__)

HOW_TO_LABEL = "name the label column with --field label=NAME, or give a file with --labels"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Each array, and `verdicts`, has an entry for each labelled row that was judged."""

    verdicts: Verdicts
    rows: Ints  # in the history
    fraud: Bools  # the labels
    weights: Floats  # how many rows each stands for: 1, unless training sampled a large history

    @property
    def model(self) -> Model:
        return self.verdicts.model

    @property
    def scores(self) -> Floats:
        return self.verdicts.scores

    @cached_property
    def amounts(self) -> Floats | None:
        return self.model.kind.amounts(self.verdicts.events, self.model.money)

    @cached_property
    def ranking(self) -> Ranking:
        """By score, with the verdicts that rules force at either end."""
        return Ranking.of(self.verdicts.ranking, self.fraud, self.weights)

    @cached_property
    def figures(self) -> Figures:
        """A figure that these rows can't give, such as precision with no alerts, is None."""
        flagged, weights = self.verdicts.fraud, self.weights
        figures: Figures = {
            "rows": round(weights.sum()),
            **outcome(flagged, self.fraud, self.amounts, weights),
            "accuracy": share(weights[flagged == self.fraud].sum(), weights.sum()),
            "f1": share(
                2 * weights[flagged & self.fraud].sum(), weights[flagged].sum() + weights[self.fraud].sum()
            ),
            "roc_auc": self.ranking.roc_auc(),
            "average_precision": self.ranking.average_precision(),
        }
        # A day's hundred top cards can't be told from a sample of its rows.
        if (made := self.verdicts.events.transactions) and (weights == 1).all():
            figures["card_precision_at_100"] = card_precision(
                made.cards, made.times, self.verdicts.ranking, self.fraud
            )
        if self.model.policy.block_threshold is not None:
            blocks = outcome(self.verdicts.blocked, self.fraud, weights=weights)
            figures |= {"blocks": blocks["alerts"], "block_precision": blocks["precision"]}
        return figures


def evaluate(model: Model, history: History, rows: Ints | None = None) -> Evaluation:
    """Score the labelled ones among `rows`, by default all. The other rows still give cards their history."""
    rows = np.arange(len(history.labels)) if rows is None else np.sort(rows)
    rows = rows[history.labels[rows] >= 0]
    if not len(rows):
        raise FraudscoreError(f"no row has a label to judge the model by: {HOW_TO_LABEL}")
    verdicts = Scorer(model).decide(events_at(history, rows), model_features(model, history, rows))
    return Evaluation(verdicts, rows, history.labels[rows] == 1, np.ones(len(rows)))


def warn_if_trained_on(evaluation: Evaluation, history: History) -> None:
    past = evaluation.model.provenance
    if history.times is not None and past.first_time is not None and past.last_time is not None:
        times = history.times[evaluation.rows]
        if count := np.count_nonzero((past.first_time <= times) & (times <= past.last_time)):
            log.warning(
                "%s of the rows are from the period that the model learnt from, which may flatter it",
                f"{count:,}",
            )
    elif history.data_hash == past.data_hash:
        log.warning("this is the data that the model learnt from, which flatters it")
