"""Turning each column into small integers, once, so that a round only has to count."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fraudscore.model.arrays import Bools, Floats, Ints, kernel
from fraudscore.trainer.fitting.boosting.records import Examples

Bins = NDArray[np.uint16]

MISSING = 0
MOST_EDGES = 255
MOST_CATEGORIES = 2**16 - 2
SAMPLE_ROWS_PER_CLASS = 4096
CHUNK_CELLS = 2**16


@dataclass(frozen=True)
class Binned:
    """Bin 0 holds missing values. Bin b holds category b - 1, or the values that are above b - 1 edges."""

    bins: Bins  # (features, rows)
    edges: Floats  # (features, MOST_EDGES), rising, and padded with infinity
    sizes: Ints  # (features,) the number of bins, with bin 0

    @classmethod
    def of(cls, examples: Examples, random: np.random.Generator) -> Binned:
        matrix = examples.matrix
        sample = np.array(matrix[_balanced_sample(examples.fraud, random)].T, np.float64, order="C")
        edges = np.array([_edges(column) for column in sample])
        sizes = np.isfinite(edges).sum(axis=1) + 2
        bins = np.empty(matrix.shape[::-1], np.uint16)
        step = max(CHUNK_CELLS // matrix.shape[1], 256)

        def fill(starts: Ints) -> None:
            for start in starts:
                _fill(np.array(matrix[start : start + step].T, np.float64, order="C"), edges, bins, start)

        threads = min(os.cpu_count() or 1, 8, 1 + matrix.size // (16 * CHUNK_CELLS))
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, np.array_split(np.arange(0, len(matrix), step), threads)))
        for feature, count in examples.categorical.items():
            codes = matrix[:, feature]
            bins[feature] = np.where(codes < MOST_CATEGORIES, codes + 1, MISSING)
            sizes[feature] = min(max(count, 1), MOST_CATEGORIES) + 1
        return cls(bins, edges, sizes)


def _balanced_sample(fraud: Bools, random: np.random.Generator) -> Ints:
    """Rare fraud lives in the tails, where the quantiles of all rows would put a single bin."""
    classes = [np.flatnonzero(fraud), np.flatnonzero(~fraud)]
    picks = [random.choice(rows, min(len(rows), SAMPLE_ROWS_PER_CLASS), replace=False) for rows in classes]
    return np.sort(np.concatenate(picks))


def _edges(sample: Floats) -> Floats:
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    lower = np.arange(len(values) - 1)
    if len(lower) > MOST_EDGES:
        # A very common value, such as no spend, needs one bin and not its share of them.
        mass = np.minimum(counts[:-1], len(sample) // MOST_EDGES).cumsum()
        lower = np.unique(mass.searchsorted(np.arange(1, MOST_EDGES + 1) * mass[-1] / (MOST_EDGES + 1)))
    halfway = values[lower] / 2 + values[lower + 1] / 2
    edges = np.full(MOST_EDGES, np.inf)
    edges[: len(lower)] = np.where(halfway < values[lower + 1], halfway, values[lower])
    return edges


@kernel
def _fill(columns: Floats, edges: Floats, bins: Bins, start: int) -> None:
    for feature in range(len(columns)):
        values, bounds, out = columns[feature], edges[feature], bins[feature, start:]
        for row in range(len(values)):
            out[row] = 0
        # One step of a binary search for all rows at a time: no row waits for another, or for a branch.
        step = 128
        while step:
            for row in range(len(values)):
                out[row] += step * (bounds[np.uint16(out[row] + step - 1)] < values[row])
            step //= 2
        for row in range(len(values)):
            out[row] += values[row] == values[row]
