"""Which features an alert gives as its reasons."""

import msgspec
import numpy as np

from fraudscore.model.arrays import Floats, Ints, kernel

MAX_REASONS = 3


class Reason(msgspec.Struct, gc=False):
    feature: str
    value: float | str | None  # NaN, a missing value, is written as null
    contribution: float
    text: str = ""  # a sentence for a case note; verdicts from earlier releases have none


def strongest(contributions: Floats) -> tuple[Ints, Ints]:
    """The row and column of each reason. A row's reasons are together, the strongest first."""
    chosen = np.full((len(contributions), MAX_REASONS), -1)
    _choose_reasons(contributions, chosen)
    rows, ranks = np.nonzero(chosen >= 0)
    return rows, chosen[rows, ranks]


@kernel
def _choose_reasons(parts: Floats, chosen: Ints) -> None:
    """Each row's features that push hardest towards fraud, or failing any, the one that resists least."""
    for row in range(len(parts)):
        for rank in range(MAX_REASONS):
            best = 0.0 if rank else -np.inf
            for feature in range(parts.shape[1]):
                part = parts[row, feature]
                if part > best and part != 0 and feature != chosen[row, 0] and feature != chosen[row, 1]:
                    best, chosen[row, rank] = part, feature
