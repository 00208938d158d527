"""Picking how many clusters of locations there are, and by which method, on held-out rows."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.errors import UsageError
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.kinds import KINDS
from fraudscore.trainer.clusters.candidates import (
    SUMMARY_KS,
    TRANSACTION_KS,
    UNTRIED_K,
    Clustering,
    clusterings,
    describe_sizes,
    ks_to_try,
)
from fraudscore.trainer.fitting.learners import learner_for
from fraudscore.trainer.fitting.samples import SEARCHED_ROWS, TrainingData
from fraudscore.trainer.fitting.trials import clearly_less

log = logging.getLogger(__name__)

# A first, small trial of whether clusters tell anything that a card's other features don't.
PROBED_K, PROBED_ROWS, PROBED_ROUNDS = 16, 30_000, 100


class _Tried(NamedTuple):
    clustering: Clustering
    losses: Floats  # of the held-out rows


def choose_clustering(data: TrainingData, fitted_rows: int) -> Clustering | None:
    locations, settings = data.features.locations, data.settings
    if locations is None:
        if settings.k is not None or settings.clusterer is not None:
            raise UsageError("--k and --clusterer need locations with coordinates: give --locations FILE")
        return None
    searches = settings.k is None and settings.detector != "rules"
    if searches and data.hold_out(data.sample(SEARCHED_ROWS), quick=True):
        best, why = _search(data, locations, fitted_rows), "picked"
    else:
        (best,) = clusterings(locations, [settings.k or min(UNTRIED_K, len(locations))], settings)
        why = "as given" if settings.k else "the default"
    log.info("k: %d (%s), by %s; cluster sizes %s", best.k, why, best.method, describe_sizes(best.sizes))
    return best


def _search(data: TrainingData, locations: Locations, fitted_rows: int) -> Clustering:
    settings, keeps_cards = data.settings, KINDS[data.history.kind].keeps_cards
    ks = ks_to_try(TRANSACTION_KS if keeps_cards else SUMMARY_KS, len(locations), fitted_rows)
    # Each cluster costs a worker time on every transaction, and nothing much on a summary.
    standard_errors = 2 if keeps_cards else 1
    if not settings.boosts_log_odds:
        return _best_of(_tried(data, clusterings(locations, ks, settings)), standard_errors).clustering

    def candidates(ks: list[int]) -> list[Clustering]:
        """A spanning tree follows gaps, and k-means makes even clusters where there are none."""
        found = clusterings(locations, ks, settings)
        if settings.clusterer is None:
            cut = [each.k for each in found if each.method == "mst" and each.k < len(locations)]
            found += clusterings(locations, cut, replace(settings, clusterer="kmeans"))
        return found

    whole = Clustering("none", np.zeros(len(locations), np.int64))
    if keeps_cards:
        probed = [whole, *candidates([min(PROBED_K, ks[-1])])]
        without, *others = _tried(data, probed, PROBED_ROWS, PROBED_ROUNDS)
        if not any(clearly_less(other.losses, without.losses, standard_errors=1) for other in others):
            log.info("the cluster sums add nothing clear on held-out rows, so the clusters are few and even")
            return clusterings(
                locations, ks[:1], replace(settings, clusterer=settings.clusterer or "kmeans")
            )[0]
    without, *others = _tried(data, [whole, *candidates(ks)])
    # Each method puts up its best k, and has to beat the spanning tree's.
    by_method: dict[str, list[_Tried]] = {"mst": []}
    for other in others:
        by_method.setdefault(other.clustering.method, []).append(other)
    ladders = (sorted(own, key=lambda each: each.clustering.k) for own in by_method.values() if own)
    best = _best_of([_best_of(ladder, standard_errors) for ladder in ladders], standard_errors)
    change = best.losses.sum() / without.losses.sum() - 1
    log.info("the cluster sums change the held-out loss by %+.1f%%, against one cluster", 100 * change)
    return best.clustering


def _tried(
    data: TrainingData, candidates: list[Clustering], rows: int = SEARCHED_ROWS, rounds: int | None = None
) -> list[_Tried]:
    learner = learner_for(replace(data.settings, rounds=rounds or data.settings.rounds))
    sample = data.sample(rows)
    holdout = data.hold_out(sample, quick=True)
    assert holdout is not None  # a smaller sample keeps the rarer class
    tried = []
    for each in candidates:
        trial = learner.try_out(data.table(each, sample)[1], holdout.folds, quick=True)
        log.info("trying k = %d (%s): held-out loss %.4g", each.k, each.method, trial.loss)
        tried.append(_Tried(each, trial.losses))
    return tried


def _best_of(tried: list[_Tried], standard_errors: float) -> _Tried:
    """A later one has to earn its place."""
    best, *others = tried
    for other in others:
        if clearly_less(other.losses, best.losses, standard_errors):
            best = other
    return best
