"""Harmonic label propagation: spreading a few labels over the graph that joins each row to its neighbours."""

from typing import Annotated

import numpy as np
from msgspec import Meta
lazy from scipy.sparse import csr_array, diags_array
lazy from scipy.sparse.csgraph import connected_components
lazy from scipy.sparse.linalg import cg

from fraudscore.model.arrays import Floats
from fraudscore.model.detectors.neighbours import Harmonic
from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.fitting.challengers.method import Method
from fraudscore.trainer.fitting.challengers.neighbours import KnnParams, local_gamma, nearest_others
from fraudscore.trainer.fitting.challengers.sample import Sample
from fraudscore.trainer.fitting.holdout import Labels

# An outlier stays joined to its neighbours, which keeps the equations well conditioned.
LEAST_EDGE = 1e-6


class HarmonicParams(KnnParams, frozen=True):
    neighbours: Annotated[int, Meta(ge=1, le=100)] = 10
    sample: Annotated[int, Meta(ge=10, le=100_000)] = 10_000


def fit_harmonic(sample: Sample, params: HarmonicParams) -> Harmonic:
    graph, gamma = neighbour_graph(sample.points, params)
    return Harmonic(
        points=sample.points.T.copy(),
        labels=propagate(graph, sample.labels),
        weights=np.ones(len(sample.points)),
        kernel=params.kernel,
        gamma=gamma,
        neighbours=min(params.neighbours, len(sample.points)),
        **sample.shared,
    )


def neighbour_graph(points: Floats, params: HarmonicParams) -> tuple[csr_array, float]:
    """Symmetric weights, with an edge where either row is among the other's nearest; and the gamma used."""
    rows = np.arange(len(points))
    nearest, apart = nearest_others(points, rows, params.neighbours, params.kernel)
    gamma = params.gamma or local_gamma(apart)
    weights = np.ones(apart.shape) if params.kernel == "uniform" else np.exp(-gamma * apart).clip(LEAST_EDGE)
    ends = rows.repeat(nearest.shape[1]), nearest.ravel()
    graph = csr_array((weights.ravel(), ends), shape=(len(points), len(points)))
    return graph.maximum(graph.T), gamma


def propagate(graph: csr_array, labels: Labels) -> Floats:
    """Labelled rows keep their labels, and each other row is the weighted mean of its neighbours.

    Any constant would do for rows with no path to a label: they get the share of fraud among the labels.
    """
    known = labels >= 0
    values = np.where(known, labels, labels[known].mean()).astype(np.float64)
    parts = connected_components(graph, directed=False)[1]
    free = ~known & np.isin(parts, parts[known])
    if free.any():
        edges = graph[free]
        degrees = edges.sum(axis=1)
        laplacian = diags_array(degrees) - edges[:, free]
        solved, failed = cg(
            laplacian, edges[:, known] @ values[known], rtol=1e-12, M=diags_array(1 / degrees)
        )
        if failed:
            raise FraudscoreError("label propagation didn't converge: try --param kernel=uniform")
        values[free] = solved.clip(0, 1)
    return values


# A few labels are too few to hold out for a threshold.
METHODS = {"harmonic": Method("few labels", HarmonicParams, fit_harmonic, threshold=0.5)}
