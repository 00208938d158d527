"""AdaBoost's rule for weighing a weak learner's vote, and then the rows. It suits any weak learner."""

import math

import numpy as np

from fraudscore.model.arrays import Bools, Floats, kernel

# A learner with no mistakes would get an infinite vote.
LEAST_ERROR = 1e-10


def vote_weight(error: float) -> float:
    """The vote of a learner that gets this share of the weight wrong: half the log-odds of being right."""
    error = min(max(error, LEAST_ERROR), 1 - LEAST_ERROR)
    return 0.5 * math.log((1 - error) / error)


@kernel
def reweigh(weights: Floats, wrong: Bools, vote: float) -> Floats:
    """New weights that sum to 1, in which the learner's mistakes count exp(2 * vote) times as much."""
    extra, total, raised = math.exp(2 * vote) - 1, 0.0, np.empty(len(weights))
    for row in range(len(weights)):
        raised[row] = weights[row] * (1 + extra * wrong[row])
        total += raised[row]
    for row in range(len(weights)):
        raised[row] /= total
    return raised
