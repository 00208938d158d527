"""Whether held-out rows show that a model has learned anything."""

import logging
import math

import numpy as np

from fraudscore.trainer.metrics.figures import Evaluation
from fraudscore.trainer.metrics.ranking import Ranking

log = logging.getLogger(__name__)

# Folds share rows, so pure noise spreads half as wide again as the test expects. It passes once in 100.
STANDARD_ERRORS = 3.5
# With fewer held-out rows of a class, a useful model could fail that, so one standard error is enough.
PLENTY_PER_CLASS = 30
# With fewer still, it could fail even so, and a poor model only gets a warning.
LEAST_PER_CLASS = 10


def no_better_than_chance(held_out: Evaluation) -> str | None:
    """The finding, by a Mann-Whitney test of the scores. With too few rows to be sure, it is only logged."""
    frauds = int(np.count_nonzero(held_out.fraud))
    cleans = len(held_out.fraud) - frauds
    ranking = Ranking.of(held_out.scores, held_out.fraud)
    if (area := ranking.roc_auc()) is None:
        return None
    # Equal scores leave less to chance, which matters for a model that marks out only a few rows.
    untied = 1 - ((np.diff(ranking.alerts, prepend=0) / (frauds + cleans)) ** 3).sum()
    errors = STANDARD_ERRORS if min(frauds, cleans) >= PLENTY_PER_CLASS else 1
    reach = 0.5 + errors * math.sqrt(max(untied, 0) * (frauds + cleans + 1) / (12 * frauds * cleans))
    # Where only a few frauds can be told at all, they hardly move the area, but fill the top of the ranking.
    if area > reach or _rich_at_the_top(ranking):
        return None
    finding = (
        f"the model is no better than chance: its ROC AUC on {frauds + cleans:,} held-out rows is "
        f"{area:.3f}, and guessing can reach {reach:.3f}. Check that the labels belong to these rows, and "
        "that the columns which tell fraud are used"
    )
    if min(frauds, cleans) >= LEAST_PER_CLASS:
        return finding
    log.warning("%s", finding)
    return None


def _rich_at_the_top(ranking: Ranking) -> bool:
    """Whether some top rows hold more fraud than luck would put there once in 10,000 times."""
    rate, share = ranking.caught[-1] / ranking.alerts[-1], ranking.precision.clip(1e-12, 1 - 1e-12)
    # Chernoff's bound: the odds of so many are under e to the minus this.
    surprise = ranking.alerts * (
        share * np.log(share / rate) + (1 - share) * np.log((1 - share) / (1 - rate))
    )
    return bool((surprise[share > rate] > math.log(10_000)).any())
