"""How scores and features were spread in training, and how far later ones have drifted from that."""

from typing import Self

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.stored import Stored, require

# Typical amounts that differ by this factor are likelier in another unit than changed.
SUSPECT_RATIO = 30
# Finer at the top, where the alerts are.
_QUANTILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99)
_SAMPLE_ROWS = 50_000
_LEAST_SHARE = 1e-4  # stands in for an empty bin, whose logarithm would be infinite


class Baseline(Stored, frozen=True):
    """Each array has a row for each feature, and a last one for the score. The last bin is for NaN."""

    edges: Floats
    shares: Floats
    typical_amount: float | None = None  # the median size of amounts other than zero, in the base currency

    def __post_init__(self) -> None:
        require(self.edges.ndim == 2 and np.isfinite(self.edges).all(), "the spread's edges are damaged")
        require(self.shares.shape == (len(self.edges), self.edges.shape[1] + 2), "the spread is incomplete")
        require(((self.shares >= 0) & (self.shares <= 1)).all(), "a share is out of range")
        require(self.typical_amount is None or 0 < self.typical_amount < np.inf, "the amount is out of range")

    @classmethod
    def of(cls, matrix: Floats, scores: Floats, amounts: Floats | None = None) -> Self:
        """Measured on evenly spaced rows. `amounts` are those of `Kind.amounts`."""
        sample = slice(None, None, len(matrix) // _SAMPLE_ROWS + 1)
        columns = np.column_stack([matrix[sample], scores[sample]])
        edges = np.zeros((columns.shape[1], len(_QUANTILES)))
        for column, row in zip(columns.T, edges, strict=True):
            known = np.sort(column[np.isfinite(column)])
            if len(known):
                row[:] = known[(np.array(_QUANTILES) * len(known)).astype(int)]
        typical = None if amounts is None else typical_amount(amounts[sample])
        return cls(edges, _counts(edges, columns) / len(columns), typical)

    def counts(self, matrix: Floats, scores: Floats) -> Ints:
        """How many rows fall in each bin. Counts of several batches add up."""
        return _counts(self.edges, np.column_stack([matrix, scores]))

    def drift(self, counts: Ints | Floats) -> Floats:
        """The population stability index of each feature and the score. Above 0.25 is a large shift."""
        seen = np.maximum(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), _LEAST_SHARE)
        expected = np.maximum(self.shares, _LEAST_SHARE)
        return ((seen - expected) * np.log(seen / expected)).sum(axis=1)


def typical_amount(amounts: Floats) -> float | None:
    sizes = np.abs(amounts[np.isfinite(amounts) & (amounts != 0)])
    return float(np.median(sizes)) if len(sizes) else None


def _counts(edges: Floats, columns: Floats) -> Ints:
    # NaN sorts after infinity, so one more edge gives it a bin of its own.
    bins = [np.searchsorted(np.r_[row, np.inf], column) for row, column in zip(edges, columns.T, strict=True)]
    return np.array([np.bincount(found, minlength=edges.shape[1] + 2) for found in bins])
