"""The ways to group points: merchant locations in training, or the rows of any numeric table."""

import logging
from collections.abc import Callable

import numpy as np
lazy from kmedoids import fasterpam
lazy from scipy.spatial import KDTree
lazy from scipy.spatial.distance import cdist
lazy from sklearn.cluster import AgglomerativeClustering, KMeans
lazy from sklearn.mixture import GaussianMixture

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.errors import UsageError
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.transaction.places import unit_vectors
from fraudscore.trainer.clusters.spanning_tree import SpanningTree, check_cluster_count, numbered
from fraudscore.trainer.repeatable import repeatably

log = logging.getLogger(__name__)

# Average linkage and k-medoids need the distance between every two points: 200 MB for this many.
PAIRWISE_SAMPLE = 5_000
CENTRE_SAMPLE = 50_000
# Each method holds a number for every pair of a fitted point and a cluster.
MOST_CLUSTERS = 1_000
_BLOCK_CELLS = 1 << 22


def cluster_locations(locations: Locations, name: str, k: int, seed: int) -> Ints:
    coordinates = locations.coordinates
    return cluster_points(unit_vectors(coordinates) if locations.geographic else coordinates, name, k, seed)


def cluster_points(points: Floats, name: str, k: int, seed: int) -> Ints:
    """Each point's cluster, numbered by lowest index. Only `mst` splits repeats of one point to reach k."""
    check_clusterer(name)
    check_cluster_count(k, len(points))
    if name == "mst":
        return SpanningTree.of(points).cut(k)
    if k == 1:
        return np.zeros(len(points), np.int64)
    places, place_of = np.unique(points, axis=0, return_inverse=True)
    if k >= len(places):
        return numbered(place_of)
    if k > MOST_CLUSTERS:
        raise UsageError(
            f"--k is {k:,}, but {name} makes at most {MOST_CLUSTERS:,} clusters; mst has no limit"
        )

    method, limit = _METHODS[name]
    points = _unit_spread(points)
    sample = points
    if len(points) > limit:
        log.info("%s is fitted on a sample of %s of the %s points", name, f"{limit:,}", f"{len(points):,}")
        sample = points[np.sort(np.random.default_rng(seed).choice(len(points), limit, replace=False))]
    with repeatably():
        assign = method(sample, k, seed % 2**32)
        step = max(1, _BLOCK_CELLS // max(k, points.shape[1]))
        return numbered(
            np.concatenate([assign(points[at : at + step]) for at in range(0, len(points), step)])
        )


def check_clusterer(name: str) -> None:
    if name not in CLUSTERERS:
        raise UsageError(f"--clusterer must be one of {', '.join(CLUSTERERS)}, not {name!r}")


def _unit_spread(points: Floats) -> Floats:
    """The same shape at a standard size, so that tolerances suit any unit of length."""
    points = points / np.abs(points).max()
    points -= points.mean(axis=0)
    return points / np.sqrt(np.square(points).mean())


Assign = Callable[[Floats], Ints]


def _kmeans(sample: Floats, k: int, seed: int) -> Assign:
    restarts = 10 if len(sample) * k <= 250_000 else 1
    return KMeans(k, n_init=restarts, random_state=seed).fit(sample).predict


def _average(sample: Floats, k: int, seed: int) -> Assign:
    return _as_nearest(sample, AgglomerativeClustering(k, linkage="average").fit_predict(sample))


def _kmedoids(sample: Floats, k: int, seed: int) -> Assign:
    medoids = fasterpam(cdist(sample, sample), k, random_state=seed, n_cpu=1).medoids
    return _as_nearest(sample[medoids], np.arange(len(medoids)))


def _gmm(sample: Floats, k: int, seed: int) -> Assign:
    # A full covariance needs many points for each dimension.
    covariance = "full" if len(sample) >= k * sample.shape[1] ** 2 else "diag"
    return (
        GaussianMixture(k, covariance_type=covariance, reg_covar=1e-4, random_state=seed).fit(sample).predict
    )


def _as_nearest(known: Floats, clusters: Ints) -> Assign:
    """A point joins the cluster of the nearest known point."""
    tree = KDTree(known)
    return lambda points: clusters[tree.query(points)[1]]


_METHODS: dict[str, tuple[Callable[[Floats, int, int], Assign], int]] = {
    "kmeans": (_kmeans, CENTRE_SAMPLE),
    "average": (_average, PAIRWISE_SAMPLE),
    "kmedoids": (_kmedoids, PAIRWISE_SAMPLE),
    "gmm": (_gmm, CENTRE_SAMPLE),
}
CLUSTERERS = ("mst", *_METHODS)
