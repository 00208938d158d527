"""Shallow trees that correct the stumps where one feature's meaning depends on another's value."""

from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Bools, Bytes, Floats, Ints
from fraudscore.model.detectors.tree_kernels import Paths, Questions, add_shares, add_sums
from fraudscore.model.stored import Stored, require

# The kernel holds a leaf's number, and a value's place among its feature's edges, in one byte each.
MOST_SPLITS = 255
MOST_EDGES = 254


class Trees(Stored, frozen=True):
    """Tree t is the next `sizes[t]` splits, in the order in which they were made.

    Every row starts in leaf 0. A tree's j-th split, i in the arrays, sees only the rows in `leaf[i]`.
    Those whose `feature[i]` is over `threshold[i]` gain `above[i]` and move to leaf j + 1. The others gain
    `below[i]` and stay. If i is in `sets`, the feature holds category codes, and those in `sets[i]` stay.
    A missing value moves if `missing_moves[i]`.

    Each gain is credited to the split's feature, so contributions add up to the trees' sum.
    """

    sizes: Ints
    leaf: Ints
    feature: Ints
    threshold: Floats
    missing_moves: Bools
    below: Floats
    above: Floats
    sets: dict[int, tuple[int, ...]] = {}

    def __post_init__(self) -> None:
        count = self.leaf.size
        arrays = (self.leaf, self.feature, self.threshold, self.missing_moves, self.below, self.above)
        require(count and all(array.shape == (count,) for array in arrays), "the trees are incomplete")
        fitting = self.sizes.ndim == 1 and ((self.sizes > 0) & (self.sizes <= MOST_SPLITS)).all()
        require(fitting and self.sizes.sum() == count, "the trees' sizes don't match their splits")
        require(((self.leaf >= 0) & (self.leaf <= self._order)).all(), "a split's leaf doesn't exist")
        require((self.feature >= 0).all(), "a split's feature is out of range")
        require(np.isfinite(self.threshold).all(), "a split's threshold is not finite")
        require((np.abs([self.below, self.above]) < 1e100).all(), "a split's value is not finite")
        require(all(0 <= split < count for split in self.sets), "a set belongs to no split")
        require(all(self.sets.values()), "a set is empty")
        require(all(0 <= c < 2**31 for codes in self.sets.values() for c in codes), "a code is out of range")
        require(max(map(len, self._edges.values())) <= MOST_EDGES, "a feature is split in too many places")

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def depth(self) -> int:
        """The most questions that a row is asked in one tree."""
        return self.paths.depth

    def add(self, matrix: Floats, raw: Floats) -> None:
        """Add each row's sum over the trees to `raw`."""
        add_sums(matrix, raw, self._questions, self.paths)

    def credit(self, matrix: Floats, parts: Floats) -> None:
        """Add each feature's share of that sum to `parts`, which has the matrix's shape."""
        add_shares(matrix, parts, self._questions, self.paths)

    @cached_property
    def paths(self) -> Paths:
        return Paths.of(self.sizes, self.leaf, self.feature, np.column_stack([self.below, self.above]))

    @property
    def _order(self) -> Ints:
        """Each split's place in its tree."""
        return np.arange(len(self.leaf)) - np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)

    @cached_property
    def _edges(self) -> dict[int, Floats]:
        """For each feature that is split on, the places where some answer changes."""
        places: dict[int, set[float]] = {}
        splits = zip(self.feature.tolist(), self.threshold.tolist(), strict=True)
        for split, (feature, threshold) in enumerate(splits):
            sides = [code + side for code in self.sets.get(split, ()) for side in (-0.5, 0.5)]
            places.setdefault(feature, set()).update(sides or [threshold])
        return {feature: np.array(sorted(places[feature])) for feature in sorted(places)}

    @cached_property
    def _questions(self) -> Questions:
        count = len(self.leaf)
        edges = np.full((len(self._edges), 256), np.inf)
        views = np.zeros(count + 1, np.uint32)
        masks, cuts = np.full(count + 1, 255, np.uint8), np.zeros(count + 1, np.uint8)
        translations: list[Bytes] = []
        view_ends = []
        by_set = np.isin(np.arange(count), list(self.sets))
        for padded, (feature, own) in zip(edges, self._edges.items(), strict=True):
            padded[: len(own)] = own
            for moves in (False, True):
                splits = np.flatnonzero((self.feature == feature) & ~by_set & (self.missing_moves == moves))
                if len(splits):
                    views[splits] = len(translations)
                    cuts[splits] = own.searchsorted(self.threshold[splits]) + (not moves)
                    # One bin less wraps a missing value round to the top.
                    translations.append(np.arange(256, dtype=np.uint8) - np.uint8(moves))
            # A view answers for eight sets, with a bit for each.
            for place, split in enumerate(np.flatnonzero((self.feature == feature) & by_set).tolist()):
                if place % 8 == 0:
                    translations.append(np.zeros(256, np.uint8))
                moving = np.ones(256, np.uint8)
                moving[own.searchsorted(self.sets[split]) + 1], moving[0] = 0, self.missing_moves[split]
                translations[-1] |= moving << place % 8
                views[split], masks[split] = len(translations) - 1, 1 << place % 8
            view_ends.append(len(translations))
        features = np.array(list(self._edges))
        return Questions(features, edges, np.array(view_ends), np.array(translations), views, masks, cuts)
