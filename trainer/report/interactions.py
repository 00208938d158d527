"""Which pairs of features mean more together than apart."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.decision.verdicts import Verdicts

ALERTS = 300
FEATURES = 12
SHOWN = 8


class Interaction(NamedTuple):
    first: str
    second: str
    size: float  # the mean without signs
    mean: float


def strongest(verdicts: Verdicts) -> list[Interaction]:
    """Measured on alerts, by lending them the values of ordinary events: of one feature, the other, and both.

    If the two only add up, the change with both is the sum of the other changes. The rest is interaction.
    """
    detector, names = verdicts.model.detector, verdicts.model.kind.names
    alerts, ordinary = verdicts.features[verdicts.fraud], verdicts.features[~verdicts.fraud]
    if not (len(alerts) and len(ordinary)):
        return []
    alerts = alerts[:: len(alerts) // ALERTS + 1]
    lent = ordinary[np.random.default_rng(0).integers(len(ordinary), size=len(alerts))]

    def log_odds(*columns: int) -> Floats:
        mixed = np.where(np.isin(np.arange(len(names)), columns), lent, alerts)
        return detector.contributions(mixed).sum(axis=1)

    weightiest = np.argsort(-np.abs(detector.contributions(alerts)).mean(axis=0))[:FEATURES].tolist()
    own, without = log_odds(), {column: log_odds(column) for column in weightiest}
    found = []
    for first, second in combinations(weightiest, 2):
        joint = own - without[first] - without[second] + log_odds(first, second)
        found.append(
            Interaction(names[first], names[second], float(np.abs(joint).mean()), float(joint.mean()))
        )
    return sorted((each for each in found if each.size >= 0.005), key=lambda each: -each.size)[:SHOWN]
