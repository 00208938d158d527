"""Thresholds that a team gives in its own terms: the reviews that it can do, and what its work costs."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.features.cards.retention import DAY
from fraudscore.model.features.kinds import Kind
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.labels import Marks
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

VOLUME_DAYS = 28


@dataclass(frozen=True, repr=False)
class Scored:
    """Rows whose verdicts the thresholds will decide."""

    scores: Floats
    labels: Marks  # -1 where unknown
    weights: Floats
    amounts: Floats | None
    per_day: float | None  # how many such events come in a day


def events_per_day(times: Ints | None) -> float | None:
    """Over the latest weeks, since volume grows."""
    if times is None or not (span := min(int(np.ptp(times)), VOLUME_DAYS * DAY)):
        return None
    return int(np.count_nonzero(times >= times.max() - span)) * DAY / span


def for_new_model(
    settings: Settings, history: History, kind: Kind, rows: Ints, scores: Floats, weights: Floats | None
) -> Settings:
    """`scores` are those of these rows of the history."""
    amounts = kind.amounts(history.events.take(rows), history.money)
    per_day = events_per_day(None if history.times is None else history.times[~history.warm])
    weights = np.ones(len(rows)) if weights is None else weights
    return as_scores(settings, Scored(scores, history.labels[rows], weights, amounts, per_day))


def as_scores(settings: Settings, rows: Scored) -> Settings:
    """The same settings, with scores in the place of any prices or count of reviews."""
    if settings.review_cost is not None or settings.false_block_cost is not None:
        settings = _least_cost(settings, rows)
    if settings.reviews_per_day is None:
        return settings
    if rows.per_day is None:
        raise UsageError("--reviews-per-day needs rows with times: use --alert-rate")
    ranking, block = Ranking.of(rows.scores, rows.labels == 1, rows.weights), settings.block_threshold
    if settings.block_rate:
        block = ranking.threshold_for_rate(settings.block_rate)
    blocked = 0 if block is None else np.average(rows.scores > block, weights=rows.weights)
    threshold = ranking.threshold_for_rate(float(blocked) + settings.reviews_per_day / rows.per_day)
    log.info("the reviews are set against %s events a day", f"{rows.per_day:,.0f}")
    return replace(
        settings, reviews_per_day=None, threshold=min(threshold, np.inf if block is None else block)
    )


def _least_cost(settings: Settings, rows: Scored) -> Settings:
    """A fraud that is let through costs its amount. A review costs its price, and stops any fraud."""
    known: Bools = rows.labels >= 0
    if rows.amounts is None or not (rows.labels == 1).any():
        raise FraudscoreError("a price is set against the fraud that is lost: it needs amounts, and labels")
    scores, fraud, weights = rows.scores[known], rows.labels[known] == 1, rows.weights[known]
    ranking = Ranking.of(scores, fraud, weights)
    # Entry i of each is for flagging the i highest distinct scores.
    alerts, clean = np.append(0, ranking.alerts), np.append(0, ranking.alerts - ranking.caught)
    saved = np.append(0, Ranking.of(scores, fraud, weights * rows.amounts[known].clip(0)).caught)

    def above(rank: np.intp) -> float:
        return ranking.threshold_for_rate(alerts[rank] / alerts[-1])

    review, false_block = settings.review_cost, settings.false_block_cost
    settings = replace(settings, review_cost=None, false_block_cost=None)
    if review is None:
        assert false_block is not None
        block = max(above(np.argmin(false_block * clean - saved)), settings.threshold or -np.inf)
        return replace(settings, block_threshold=block)
    if false_block is None:
        threshold, given = above(np.argmin(review * alerts - saved)), settings.block_threshold
        return replace(settings, threshold=threshold if given is None else min(threshold, given))
    blocking = false_block * clean - review * alerts  # what blocking costs more than reviewing
    flagged = np.argmin(np.minimum.accumulate(blocking) + review * alerts - saved)
    return replace(
        settings, threshold=above(flagged), block_threshold=above(np.argmin(blocking[: flagged + 1]))
    )
