"""Fitting the neighbour methods, which is mostly choosing a length scale."""

from typing import Any, Literal

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.neighbours import Kde, Kernel, Knn, Window
from fraudscore.model.detectors.rowwise import BLOCK_CELLS, distances, least
from fraudscore.trainer.fitting.challengers.method import Count, Method, Params, Positive
from fraudscore.trainer.fitting.challengers.sample import Sample, within_range

# Length scales are measured from this many rows to this many neighbours each.
PROBES, PROBED_NEIGHBOURS = 500, 9
# The default window has its fill of neighbours for this share of the training rows.
FILLED_WINDOWS = 0.9


class KnnParams(Params, frozen=True):
    neighbours: Count = 9
    kernel: Kernel = "uniform"
    gamma: Positive | None = None


class WindowParams(Params, frozen=True):
    radius: Positive | None = None
    kernel: Kernel = "uniform"
    gamma: Positive | None = None


class KdeParams(Params, frozen=True):
    kernel: Literal["gaussian", "laplacian"] = "gaussian"
    gamma: Positive | None = None


def fit_knn(sample: Sample, params: KnnParams) -> Knn:
    count = min(params.neighbours, len(sample.points))
    gamma = params.gamma or local_gamma(_probe(sample, count, params.kernel))
    return Knn(neighbours=count, **_fields(sample, params.kernel, gamma))


def fit_window(sample: Sample, params: WindowParams) -> Window:
    apart = _probe(sample, PROBED_NEIGHBOURS, params.kernel)
    reach = float(np.quantile(apart[:, -1], FILLED_WINDOWS))
    radius = params.radius or within_range(reach if params.kernel == "laplacian" else reach**0.5)
    return Window(radius=radius, **_fields(sample, params.kernel, params.gamma or local_gamma(apart)))


def fit_kde(sample: Sample, params: KdeParams) -> Kde:
    """By default the kernel's standard deviation along each column follows Scott's rule."""
    rows, columns = sample.points.shape
    deviation = (float(sample.points.var(axis=0).mean()) ** 0.5 or 1) * rows ** (-1 / (columns + 4))
    gamma = 2**0.5 / deviation if params.kernel == "laplacian" else 0.5 / deviation / deviation
    return Kde(**_fields(sample, params.kernel, params.gamma or within_range(gamma)))


def nearest_others(points: Floats, rows: Ints, count: int, kernel: Kernel) -> tuple[Ints, Floats]:
    """For each of `rows`, the `count` nearest other points and their distances, as the kernel takes them."""
    by_column, count = points.T.copy(), min(count, len(points) - 1)
    found, gaps = [], []
    for block in np.array_split(rows, min(len(rows), 1 + len(rows) * len(points) // BLOCK_CELLS)):
        apart = distances(points[block], by_column, kernel == "laplacian")
        apart[np.arange(len(block)), block] = np.inf
        found.append(least(apart, count))
        gaps.append(np.take_along_axis(apart, found[-1], axis=1))
    return np.concatenate(found), np.concatenate(gaps)


def local_gamma(apart: Floats) -> float:
    """The gamma at which a neighbour at the mean of these distances counts for 1/e."""
    return within_range(1 / (float(apart.mean()) or 1))


def _probe(sample: Sample, count: int, kernel: Kernel) -> Floats:
    rows = np.random.default_rng(sample.seed).permutation(len(sample.points))[:PROBES]
    return nearest_others(sample.points, rows, count, kernel)[1]


def _fields(sample: Sample, kernel: Kernel, gamma: float) -> dict[str, Any]:
    return sample.shared | {
        "points": sample.points.T.copy(),
        "labels": sample.labels.astype(np.float64),
        "weights": sample.weights,
        "kernel": kernel,
        "gamma": gamma,
    }


METHODS = {
    "knn": Method("labels", KnnParams, fit_knn),
    "window": Method("labels", WindowParams, fit_window),
    "kde": Method("labels", KdeParams, fit_kde),
}
