"""The space in which challengers measure distance, and what those detectors have in common."""

from functools import cached_property
from typing import Any

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.base import Detector
from fraudscore.model.detectors.rowwise import in_blocks
from fraudscore.model.stored import Stored, require

# Scaled values are held within this, and fitted arrays within its square, so that no score overflows.
FARTHEST = 1e20


def signed_log(values: Floats) -> Floats:
    """log(1 + x), mirrored for negative values such as refunds."""
    return np.copysign(np.log1p(np.abs(values)), values)


def require_array(array: Floats, shape: tuple[int, ...], name: str) -> None:
    require(array.shape == shape and array.size, f"the detector's {name} have the wrong shape")
    require((np.abs(array) <= FARTHEST**2).all(), f"the detector's {name} are not finite")


def require_positive(value: float, name: str) -> None:
    require(0 < value <= FARTHEST**2, f"the detector's {name} must be above 0 and finite")


class Scaling(Stored, frozen=True):
    """Scaled column j comes from feature `sources[j]`.

    Where `codes[j]` is -1 it is (value - centre) / spread, and 0, the training mean, for a missing value.
    Otherwise the feature is a category, and the column is 1 where it has that code. A missing, unseen or
    rare category is 0 in all its columns.
    """

    sources: Ints
    codes: Ints
    centres: Floats
    spreads: Floats
    log: bool = False

    def __post_init__(self) -> None:
        arrays = (self.sources, self.codes, self.centres, self.spreads)
        require(self.columns and all(a.shape == (self.columns,) for a in arrays), "the scaling is incomplete")
        require(
            self.sources[0] == 0 and np.isin(np.diff(self.sources), (0, 1)).all(),
            "the scaling's features are out of order",
        )
        require(np.isfinite([self.centres, self.spreads]).all(), "the scaling is not finite")
        require((self.spreads > 0).all(), "a spread of the scaling is not above 0")

    @property
    def columns(self) -> int:
        return self.sources.size

    @cached_property
    def _starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.sources, prepend=-1))

    def apply(self, matrix: Floats) -> Floats:
        values = np.ascontiguousarray(matrix.take(self.sources, axis=1), np.float64)
        with np.errstate(over="ignore"):
            scaled = ((signed_log(values) if self.log else values) - self.centres) / self.spreads
        scaled[np.isnan(scaled)] = 0
        return np.where(self.codes < 0, scaled.clip(-FARTHEST, FARTHEST), values == self.codes)

    def by_feature(self, parts: Floats) -> Floats:
        """Add up the columns of each category."""
        return np.add.reduceat(parts, self._starts, axis=1)


class ScaledDetector(Detector, frozen=True, kw_only=True):
    """A detector that works on scaled rows, a block at a time."""

    scaling: Scaling
    # It was fitted on a sample if these differ.
    fitted_rows: int
    offered_rows: int

    @property
    def width(self) -> int:
        return int(self.scaling.sources[-1]) + 1

    @property
    def settings(self) -> dict[str, float | str]:
        """The method's settings by their `--param` names, whether given or worked out."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"params": self.settings, "fitted_rows": self.fitted_rows}

    def score(self, matrix: Floats) -> Floats:
        return in_blocks(lambda rows: self._score(self.scaling.apply(rows)), matrix, self._cells)

    def contributions(self, matrix: Floats) -> Floats:
        scaling = self.scaling
        return in_blocks(
            lambda rows: scaling.by_feature(self._parts(scaling.apply(rows))), matrix, self._cells
        )

    @property
    def _cells(self) -> int:
        """The size of the scratch arrays for one row."""
        return self.scaling.columns + self.training_rows

    def _score(self, rows: Floats) -> Floats:
        raise NotImplementedError

    def _parts(self, rows: Floats) -> Floats:
        raise NotImplementedError
