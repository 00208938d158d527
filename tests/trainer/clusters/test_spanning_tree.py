import itertools

import numpy as np
import pytest

from fraudscore.model.errors import UsageError
from fraudscore.trainer.clusters.spanning_tree import SpanningTree


def kruskal(distances):
    groups = np.arange(len(distances))
    edges = []
    for a, b in sorted(itertools.combinations(range(len(distances)), 2), key=distances.__getitem__):
        if groups[a] != groups[b]:
            groups[groups == groups[b]] = groups[a]
            edges.append([a, b])
    return edges


SHAPES = {
    "uniform": lambda rng, m: rng.random((m, 2)),
    "grid with repeats": lambda rng, m: rng.integers(0, 12, (m, 2)).astype(float),
    "collinear": lambda rng, m: np.outer(rng.integers(0, 400, m), [1.0, 2.0]),
    "one place": lambda rng, m: np.ones((m, 2)),
    "far towns": lambda rng, m: rng.integers(0, 3, (m, 2)) * 1e6 + rng.random((m, 2)) * 1e-3,
    "five dimensions": lambda rng, m: rng.normal(size=(m, 5)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("m", [1, 2, 3, 25, 49, 230])
def test_edges_are_those_of_kruskal_with_ties_by_index(shape, m):
    points = SHAPES[shape](np.random.default_rng(m), m)
    distances = np.square(points[:, None] - points).sum(axis=2)
    assert SpanningTree.of(points).edges.tolist() == kruskal(distances)


def test_latitude_and_longitude_follow_great_circles():
    degrees = np.random.default_rng(0).uniform([-90, -180], [90, 180], (150, 2))
    latitude, longitude = np.radians(degrees).T
    haversine = (
        np.sin((latitude[:, None] - latitude) / 2) ** 2
        + np.outer(np.cos(latitude), np.cos(latitude)) * np.sin((longitude[:, None] - longitude) / 2) ** 2
    )
    assert SpanningTree.of(degrees, geographic=True).edges.tolist() == kruskal(haversine)


def test_the_date_line_and_the_pole_split_nothing():
    degrees = np.array([[0, 179.9], [89.9, 0], [0, -179.9], [89.9, 180], [0, 170]])
    assert SpanningTree.of(degrees, geographic=True).cut(3).tolist() == [0, 1, 0, 1, 2]


def test_huge_coordinates_do_not_overflow():
    assert SpanningTree.of(np.array([[0, 0], [1e300, 0], [1e299, 0]])).cut(2).tolist() == [0, 1, 0]


@pytest.mark.parametrize("k", [0, 4])
def test_k_beyond_the_locations_is_refused(k):
    with pytest.raises(UsageError, match="from 1 to the number of locations, 3"):
        SpanningTree.of(np.eye(3)).cut(k)


def test_princeton_tree_and_clusters(datasets):
    tree = SpanningTree.of(np.loadtxt(datasets / "princeton/princeton_locations.txt", skiprows=1))
    known = np.loadtxt(datasets / "princeton/princeton_locations_mst.txt", dtype=int)
    assert sorted(tree.edges.tolist()) == sorted(known.tolist())
    assert tree.cut(5).tolist() == [0] + [1] * 5 + [2] * 5 + [3] * 9 + [4]
