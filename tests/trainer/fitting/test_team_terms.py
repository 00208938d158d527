from itertools import combinations_with_replacement

import numpy as np
import pytest

from fraudscore.model.errors import UsageError
from fraudscore.trainer.fitting.team_terms import Scored, as_scores
from fraudscore.trainer.settings import Settings


def rows_of(seed, count, per_day=None):
    chance = np.random.default_rng(seed)
    scores = chance.uniform(0.01, 1, count).round(2 if per_day is None else 9)
    labels = (chance.uniform(size=count) < scores**3).astype(np.int8)
    return Scored(scores, labels, np.ones(count), chance.exponential(20, count), per_day)


@pytest.mark.parametrize("seed", range(5))
def test_no_pair_of_thresholds_costs_less(seed):
    rows = rows_of(seed, 150)

    def cost(threshold, block):
        fraud, flagged, blocked = rows.labels == 1, rows.scores > threshold, rows.scores > block
        return (
            rows.amounts[fraud & ~flagged].sum()
            + 3 * (flagged & ~blocked).sum()
            + 15 * (blocked & ~fraud).sum()
        )

    found = as_scores(Settings(review_cost=3, false_block_cost=15), rows)
    least = min(cost(*pair) for pair in combinations_with_replacement([0, *np.unique(rows.scores)], 2))
    assert cost(found.threshold, found.block_threshold) == pytest.approx(least)
    alone = as_scores(Settings(review_cost=3), rows)
    assert cost(alone.threshold, 1) == pytest.approx(min(cost(each, 1) for each in [0, *rows.scores]))


def test_reviews_leave_out_what_is_blocked():
    rows = rows_of(0, 1000, per_day=100)
    found = as_scores(Settings(reviews_per_day=5, block_threshold=0.9), rows)
    assert ((found.threshold < rows.scores) & (rows.scores <= 0.9)).sum() == 50
    with pytest.raises(UsageError, match="needs rows with times"):
        as_scores(Settings(reviews_per_day=5), rows_of(0, 10))
