"""The groupings of locations that training chooses among."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.events.locations import Locations
from fraudscore.trainer.clusters.methods import cluster_locations
from fraudscore.trainer.clusters.spanning_tree import SpanningTree
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

# A spanning tree has chained when one cluster holds more than this share of the locations.
CHAINED_SHARE = 0.9
SUMMARY_KS = (2, 4, 8, 16, 32, 64, 128, 256)
# Fewer, because each cluster costs a worker time on every transaction.
TRANSACTION_KS = (4, 8, 16, 32)
UNTRIED_K = 8
# Bounds k times the number of rows fitted, to 800 MB of features.
MOST_CELLS = 100_000_000
_SIZES_SHOWN = 12


@dataclass(frozen=True)
class Clustering:
    method: str
    clusters: Ints  # one for each location

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.clusters)

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def chained(self) -> bool:
        return (
            self.method == "mst" and self.k > 1 and int(self.sizes.max()) > CHAINED_SHARE * len(self.clusters)
        )


def describe_sizes(sizes: Ints) -> str:
    falling = np.sort(sizes)[::-1]
    shown = ", ".join(map(str, falling[:_SIZES_SHOWN]))
    return shown if len(sizes) <= _SIZES_SHOWN else f"{shown}, ... down to {falling[-1]}"


def ks_to_try(ks: tuple[int, ...], locations: int, rows: int) -> list[int]:
    return sorted({min(k, locations) for k in ks if k * rows <= MOST_CELLS})


def clusterings(locations: Locations, ks: list[int], settings: Settings) -> list[Clustering]:
    """A clustering for each k. Where the user left k open, a chained spanning tree is passed over."""
    method = settings.clusterer or "mst"
    if method != "mst":
        return [_by_library(locations, method, k, settings.seed) for k in ks]
    tree = SpanningTree.of(locations.coordinates, locations.geographic)
    cuts = [Clustering("mst", tree.cut(k)) for k in ks]
    chained = ", ".join(str(cut.k) for cut in cuts if cut.chained)
    if not chained:
        return cuts
    finding = f"the spanning tree chains nearly all locations into one cluster at k = {chained}"
    if settings.k is None and settings.clusterer is None:
        log.info("%s, so kmeans is used there", finding)
        return [
            _by_library(locations, "kmeans", cut.k, settings.seed) if cut.chained else cut for cut in cuts
        ]
    log.warning("%s; --clusterer kmeans gives more even clusters", finding)
    return [cut for cut in cuts if not cut.chained] or cuts


def _by_library(locations: Locations, method: str, k: int, seed: int) -> Clustering:
    return Clustering(method, cluster_locations(locations, method, k, seed))
