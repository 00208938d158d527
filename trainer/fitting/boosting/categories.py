"""Keeping a category's value in line with its evidence.

Each value of a category column gets a normal prior about the column's typical value. Rounds see the prior as
extra rows, so however many there are, a rare value stays near typical. The prior's width is estimated from
the column itself, and is narrow for a column whose values differ by no more than chance.
"""

import numpy as np

from fraudscore.model.arrays import Floats

# The range of the prior's variance, in squared log-odds.
NARROWEST, WIDEST = 0.005, 2.0
TRIAL_PRECISION = 2.0


def add_prior(sums: Floats, values: Floats) -> None:
    """Add the prior to each category's (slope, curvature) in `sums`, given the `values` boosted so far."""
    slopes, curvatures = sums.T
    trust = curvatures / (curvatures + TRIAL_PRECISION)
    if not (trust**2).sum():
        return
    offsets = values - np.average(values, weights=trust)
    # The method of moments: how far the shrunk estimates spread, less what chance alone would give.
    estimates = (slopes + curvatures * offsets) / (curvatures + TRIAL_PRECISION)
    variance = (estimates**2 - trust / (curvatures + TRIAL_PRECISION)).sum() / (trust**2).sum()
    precision = 1 / min(max(variance, NARROWEST), WIDEST)
    slopes -= precision * offsets
    curvatures += precision
