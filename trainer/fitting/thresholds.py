"""Setting a new model's thresholds."""

import logging

from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules import Rule
from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.fitting.trials import Learner
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

UNLABELLED_ALERT_RATE = 0.01
FEW_ALERTS = 10


def wants_held_out_scores(settings: Settings, learner: Learner) -> bool:
    if not learner.needs_labels:
        # These scores have no fixed scale, so a rate is best read from the very fit that will be used.
        return any((settings.precision, settings.review_cost, settings.false_block_cost))
    fixed = settings.threshold is not None or learner.own_threshold is not None
    return (
        not fixed
        or settings.in_team_terms
        or any((settings.alert_rate, settings.precision, settings.block_rate))
    )


def choose_policy(
    settings: Settings, learner: Learner, ranking: Ranking, held_out: bool, rules: tuple[Rule, ...]
) -> Policy:
    """`ranking` is of held-out rows, or failing that of the rows that were fitted."""
    threshold, why = _threshold(settings, learner, ranking, held_out)
    alerts = ranking.alerts[ranking.scores > threshold].max(initial=0)
    if (settings.alert_rate or settings.precision) and alerts < FEW_ALERTS:
        log.warning("only %d of the rows are above the threshold, so it is a rough one", alerts)
    block = settings.block_threshold
    if settings.block_rate is not None:
        block = ranking.threshold_for_rate(settings.block_rate)
    if block is not None and block < threshold:
        # The one that the user gave as a score stands.
        log.warning(
            "the block threshold, %.4g, is below the threshold, %.4g: every alert is blocked",
            block,
            threshold,
        )
        if settings.threshold is None:
            threshold, why = block, "lowered to the block threshold"
        else:
            block = threshold
    log.info("threshold: %.4g (%s)", threshold, why)
    if block is not None:
        log.info("block threshold: %.4g", block)
    return Policy(threshold, block, rules)


def _threshold(settings: Settings, learner: Learner, ranking: Ranking, held_out: bool) -> tuple[float, str]:
    if settings.threshold is not None:
        return float(settings.threshold), "as given"
    if settings.precision is not None:
        if not held_out:
            raise FraudscoreError("--precision needs enough labelled rows of both classes to hold some out")
        return ranking.threshold_for_precision(
            settings.precision
        ), f"held-out precision of {settings.precision:g}"
    rate = settings.alert_rate
    if rate is None:
        if learner.own_threshold is not None:
            return learner.own_threshold, "the method's own"
        if not learner.needs_labels:
            rate = UNLABELLED_ALERT_RATE
        elif held_out:
            return ranking.threshold_for_best_f1(), "picked for the best held-out F1"
        else:
            return 0.5, "even odds"
    rows = "held-out" if held_out else "training"
    return ranking.threshold_for_rate(rate), f"flags up to {100 * rate:g}% of {rows} rows"
