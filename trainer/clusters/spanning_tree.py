"""The Euclidean minimum spanning tree of a set of points, built once and cut into any number of clusters.

Boruvka's method joins each group of points to its nearest other group until one is left. With a k-d tree
that needs no matrix of distances, and repeated, collinear or cocircular points are no special case.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.errors import UsageError
from fraudscore.model.features.transaction.places import unit_vectors
from fraudscore.model.progress import Progress
from fraudscore.trainer.clusters.kd_tree import KdTree


@dataclass(frozen=True)
class SpanningTree:
    edges: Ints  # (m - 1, 2), shortest first; equal lengths in the order of their ends, the lower end first

    @classmethod
    def of(cls, coordinates: Floats, geographic: bool = False) -> SpanningTree:
        """`coordinates` is (m, any dimensions), or degrees of latitude and longitude if `geographic`."""
        points = unit_vectors(coordinates) if geographic else _below_one(coordinates)
        # Repeats hang on the first point at their place; in the k-d tree nothing could tell them apart.
        first = _first_equal(points)
        repeated = first != np.arange(len(points))
        distinct, repeats = np.flatnonzero(~repeated), np.flatnonzero(repeated)
        edges = np.concatenate(
            [np.column_stack([first[repeats], repeats]), distinct[_join(points[distinct])]]
        )
        edges.sort(axis=1)
        lengths = np.square(points[edges[:, 0]] - points[edges[:, 1]]).sum(axis=1)
        return cls(edges[np.lexsort((edges[:, 1], edges[:, 0], lengths))])

    def cut(self, k: int) -> Ints:
        """Each point's cluster once the k - 1 longest edges are gone."""
        count = len(self.edges) + 1
        check_cluster_count(k, count)
        return numbered(_components(self.edges[: count - k], count))


def check_cluster_count(k: int, locations: int) -> None:
    if not 1 <= k <= locations:
        raise UsageError(f"--k is {k:,}, but it must be from 1 to the number of locations, {locations:,}")


def numbered(labels: Ints) -> Ints:
    """The same clusters, numbered from 0 in the order of their lowest index."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _below_one(coordinates: Floats) -> Floats:
    """Scale by a power of two, which rounds nothing, so that no squared distance overflows."""
    points = np.ascontiguousarray(coordinates, np.float64)
    return np.ldexp(points, -np.frexp(np.abs(points).max())[1])


def _first_equal(points: Floats) -> Ints:
    order = np.lexsort(points.T)
    ordered = points[order]
    opens = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    first = np.empty_like(order)
    first[order] = order[opens][np.cumsum(opens) - 1]
    return first


def _join(points: Floats) -> Ints:
    tree = KdTree.of(points)
    groups, floors = np.arange(len(points)), np.zeros(len(points))
    found = [np.empty((0, 2), np.int64)]
    progress = Progress("joining locations", len(points) - 1)
    while groups.any():
        edges = tree.shortest_edges(groups, floors)
        own, nearest = groups[edges].T
        # Two groups that are each other's nearest have found the same edge.
        found.append(edges[(nearest[nearest] != own) | (own < nearest)])
        groups = _components(groups[edges], len(edges))[groups]
        progress.advance(len(found[-1]))
    return tree.rows[np.concatenate(found)]


def _components(edges: Ints, count: int) -> Ints:
    graph = coo_array((np.ones(len(edges), np.int8), (edges[:, 0], edges[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)
