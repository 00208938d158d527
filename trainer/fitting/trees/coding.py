"""The features as LightGBM is shown them: as few distinct values as the scoring kernel can tell apart."""

import math
import sys
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.trees import MOST_EDGES
from fraudscore.trainer.fitting.boosting.binning import MISSING, Binned
from fraudscore.trainer.fitting.boosting.records import Examples

# Each takes two edges. Rarer values of a category go with the missing ones; the stumps still know them.
MOST_CATEGORIES = MOST_EDGES // 2


@dataclass(frozen=True)
class Coded:
    """A number is its bin, and a category its place among the commonest values. Missing is NaN."""

    matrix: NDArray[np.float32]
    edges: Floats  # (features, edges) between the bins
    categories: dict[int, Ints]  # for a column of codes, the code at each place

    @classmethod
    def of(cls, examples: Examples, random: np.random.Generator) -> Self:
        binned = Binned.of(examples, random)
        matrix, categories = np.empty(binned.bins.shape, np.float32), {}
        for feature, (bins, size) in enumerate(zip(binned.bins, binned.sizes.tolist(), strict=True)):
            if feature in examples.categorical:
                counts = np.bincount(bins, minlength=size)[1:]
                categories[feature] = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
                shown = np.full(size, np.nan)
                shown[categories[feature] + 1] = np.arange(len(categories[feature]))
            else:
                # The lowest bins merge, which leaves two edges spare for telling missing from present.
                shown = np.maximum(np.arange(size), size + 1 - MOST_EDGES).astype(np.float64)
                shown[MISSING] = np.nan
            matrix[feature] = shown[bins]
        return cls(np.ascontiguousarray(matrix.T), binned.edges, categories)

    def threshold(self, feature: int, cut: float) -> float:
        """The value that rows are over if their bin is over `cut`."""
        edges = self.edges[feature]
        edge = -math.inf if cut < 1 else math.inf if cut >= len(edges) + 1 else float(edges[int(cut) - 1])
        return max(-sys.float_info.max, min(edge, sys.float_info.max))
