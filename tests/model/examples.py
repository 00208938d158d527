"""Small models with random stumps, for tests that need no training."""

import json

import numpy as np

from fraudscore.model import Model
from fraudscore.model.decision.policy import Policy
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.kinds import Columns, FeaturesKind, SummaryKind


def random_stumps(width, rounds=40, seed=0):
    random = np.random.default_rng(seed)
    thresholds = random.integers(0, 20, rounds).astype(float)
    return Stumps(
        width, random.integers(0, width, rounds), thresholds, *random.normal(0, 0.3, (3, rounds)), 0.1
    )


def summary_model(**parts):
    """Three locations, of which the last two are one cluster."""
    locations = Locations(("cafe", "shop", "7"), np.array([[0.0, 0], [5, 5], [5, 6]]))
    kind = SummaryKind(locations, np.array([0, 1, 1]))
    return Model(**{"kind": kind, "detector": random_stumps(2), "policy": Policy(0.5)} | parts)


def features_model(columns=None, **parts):
    columns = columns or Columns(("a", "b"), {"country": ("DE", "FR", "5411")})
    detector = random_stumps(len(columns.names))
    return Model(
        **{"kind": FeaturesKind(columns=columns), "detector": detector, "policy": Policy(0.5)} | parts
    )


def encoded(*events):
    return [json.dumps(event).encode() for event in events]
