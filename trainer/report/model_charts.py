"""Charts of what a model has learned: its clusters, and each feature's curve."""

import math
from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.decision.model import Model
from fraudscore.model.wording import short_number
from fraudscore.trainer.report.charts import Axis, Bars, Chart

MAP_POINTS = 4000
COLOURS = 10
# Trees explain a row far more quickly than the challengers do.
SAMPLED_ROWS, SAMPLED_ROWS_OF_TREES = 2000, 30_000
# Finer at the top, where fraud often is.
QUANTILES = (0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 1)
SHOWN_CATEGORIES = 8


@dataclass(frozen=True)
class _Curve:
    name: str
    edges: Floats
    values: Floats  # one more than the edges
    missing: float | None


def cluster_map(model: Model) -> Chart | None:
    kind = model.kind
    if kind.locations is None or kind.clusters is None:
        return None
    placed = np.flatnonzero(np.isfinite(kind.locations.coordinates).all(axis=1))
    if not len(placed):
        return None
    # Evenly spaced locations, and one of each cluster so that the small ones show too.
    firsts = placed[np.unique(kind.clusters[placed], return_index=True)[1]]
    shown = np.union1d(placed[:: len(placed) // MAP_POINTS + 1], firsts[:MAP_POINTS])
    points, clusters, titles = kind.locations.coordinates[shown], kind.clusters[shown], ("x", "y")
    if kind.locations.geographic:
        points, titles = points[:, ::-1], ("longitude", "latitude")
    margins = np.ptp(points, axis=0) * 0.06
    x, y = map(Axis.spanning, points.min(axis=0) - margins, points.max(axis=0) + margins, titles, strict=True)
    caption = f"{len(shown):,} of {len(kind.locations):,} locations, in {kind.k:,} clusters."
    chart = Chart("Clusters", x, y, caption=caption)
    for colour in np.unique(clusters % COLOURS).tolist():
        coloured = points[clusters % COLOURS == colour]
        chart.dots(coloured[:, 0], coloured[:, 1], f"dot colour-{colour}")
    for cluster in np.argsort(-np.bincount(clusters), kind="stable")[: 2 * COLOURS].tolist():
        if (clusters == cluster).any():
            own = points[clusters == cluster]
            middle = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
            chart.label(middle[0], middle[1], str(cluster))
    return chart


def feature_charts(model: Model, matrix: Floats | None) -> list[Chart | Bars]:
    """One for each feature that moves the score, the widest swing first, all on one scale."""
    curves = [curve for curve in _curves(model, matrix) if np.ptp(_heights(curve)) > 0]
    if not curves:
        return []
    curves.sort(key=lambda curve: -np.ptp(_heights(curve)))
    every = np.concatenate([[0], *map(_heights, curves)])
    margin = np.ptp(every) * 0.05
    y = Axis.spanning(every.min() - margin, every.max() + margin)
    categories = model.kind.columns.categories
    return [_bars(c, categories[c.name], y) if c.name in categories else _steps(c, y) for c in curves]


def _heights(curve: _Curve) -> Floats:
    return np.append(curve.values, [] if curve.missing is None else curve.missing)


def _curves(model: Model, matrix: Floats | None) -> list[_Curve]:
    detector, names = model.detector, model.kind.names
    if folded := detector.curves():
        return [_Curve(name, *parts) for name, parts in zip(names, folded, strict=True)]
    if matrix is None:
        return []
    most = SAMPLED_ROWS_OF_TREES if detector.describe()["trees"] else SAMPLED_ROWS
    sample, categories = matrix[:: len(matrix) // most + 1], model.kind.columns.categories
    columns = zip(names, sample.T, detector.contributions(sample).T, strict=True)
    return [_averaged(name, x, parts, len(categories.get(name, ()))) for name, x, parts in columns]


def _averaged(name: str, column: Floats, parts: Floats, categories: int) -> _Curve:
    """The mean contribution in each category or band of values, where there is no exact curve."""
    known = ~np.isnan(column)
    edges = np.arange(float(categories))
    if not categories and known.any():
        edges = np.unique(np.quantile(column[known], QUANTILES, method="lower"))
    bins, count = np.searchsorted(edges[:-1], column[known]), max(len(edges), 1)
    means = np.bincount(bins, parts[known], count) / np.maximum(np.bincount(bins, minlength=count), 1)
    return _Curve(name, edges[:-1], means, None if known.all() else float(parts[~known].mean()))


def _when_missing(curve: _Curve, empty: str) -> str:
    return "" if curve.missing is None or abs(curve.missing) < 0.005 else f"{empty}: {curve.missing:+.2f}"


def _steps(curve: _Curve, y: Axis) -> Chart:
    """Steps are equally wide, because amounts span orders of magnitude."""
    count = len(curve.values)
    wide = np.abs(curve.edges).max(initial=0) >= 10_000
    marked = range(0, len(curve.edges), math.ceil(count / (3 if wide else 4)))
    ticks = [(edge + 1.0, short_number(curve.edges[edge])) for edge in marked]
    chart = Chart(curve.name, Axis(0, count, ticks), y, 255, 150, _when_missing(curve, "empty"))
    chart.line([0, count], [0, 0], "guide")
    chart.line(np.repeat(np.arange(count + 1), 2)[1:-1], np.repeat(curve.values, 2))
    return chart


def _bars(curve: _Curve, categories: tuple[str, ...], y: Axis) -> Bars:
    heights = curve.values[np.searchsorted(curve.edges, np.arange(len(categories)))]
    shown = np.argsort(-np.abs(heights), kind="stable")[:SHOWN_CATEGORIES]
    shown = shown[np.argsort(-heights[shown], kind="stable")]
    values = [(categories[code], float(heights[code])) for code in shown.tolist()]
    return Bars(curve.name, y, values, _when_missing(curve, "empty or unseen"))
