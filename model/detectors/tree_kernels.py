"""Scoring trees quickly. Unsigned indices spare the checks for negative ones.

Many rows are swept: every split is put to a block of them in vector registers, which is several times as
quick as following each row's path. A few rows, and rows that need reasons, are walked. Both add the same
numbers in the same order, so a score doesn't depend on its batch.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fraudscore.model.arrays import Bytes, Floats, Ints, kernel

type Indices = NDArray[np.uint32]

_BLOCK_ROWS = 1024
_VECTOR_ROWS = 128  # a sweep of a multiple of this leaves no rows to be done one by one
_WORTH_SWEEPING = 16
_NO_PARTS = np.empty((0, 0))


class Questions(NamedTuple):
    """The splits as questions about bytes.

    A value's bin is 0 if it is missing, and otherwise 1 plus the number of edges under it. A view
    translates one feature's bins. A row is above a split if `view & mask > cut`.
    """

    features: Ints  # those that are split on
    edges: Floats  # (features, 256), rising, and padded with infinity
    view_ends: Ints  # (features,) the views are in the order of their features
    translations: Bytes  # (views, 256)
    views: Indices  # (splits + 1,)
    masks: Bytes  # (splits + 1,)
    cuts: Bytes  # (splits + 1,)


class Paths(NamedTuple):
    """How the splits hang together. A last, further split adds nothing and leads to itself."""

    depth: int
    starts: Indices  # (trees + 1,) each tree's first split
    leaf: Bytes  # (splits,) the leaf that each divides
    feature: Indices  # (splits + 1,)
    steps: Floats  # (splits + 1, 2) what a row gains below and above
    children: Indices  # (splits + 1, 2) the next split below and above
    values: Floats  # (splits + trees,) the sum of the steps to each leaf, tree after tree

    @classmethod
    def of(cls, sizes: Ints, leaf: Ints, feature: Ints, steps: Floats) -> Self:
        starts, steps = np.append(0, sizes.cumsum()).astype(np.uint32), np.vstack([steps, [0, 0]])
        children, values = np.full(steps.shape, len(leaf), np.uint32), np.zeros(len(leaf) + len(sizes))
        depth = _link(starts, leaf, steps, children, values)
        features = np.append(feature, 0).astype(np.uint32)
        return cls(depth, starts, leaf.astype(np.uint8), features, steps, children, values)


def add_sums(matrix: Floats, raw: Floats, questions: Questions, paths: Paths) -> None:
    _add(matrix, raw, _NO_PARTS, tuple(questions), tuple(paths))


def add_shares(matrix: Floats, parts: Floats, questions: Questions, paths: Paths) -> None:
    _add(matrix, np.zeros(len(matrix)), parts, tuple(questions), tuple(paths))


@kernel
def _link(starts: Indices, leaf: Ints, steps: Floats, children: Indices, values: Floats) -> int:
    """Fill `children` and `values`, and give the depth."""
    branches, depths = np.full(len(values), -1), np.zeros(len(values), np.int64)
    for tree in range(len(starts) - 1):
        for split in range(np.int64(starts[tree]), np.int64(starts[tree + 1])):
            old, new = starts[tree] + tree + leaf[split], split + tree + 1
            if branches[old] >= 0:
                children[branches[old] // 2, branches[old] % 2] = split
            branches[old], branches[new] = 2 * split, 2 * split + 1
            depths[old] = depths[new] = depths[old] + 1
            values[new] = values[old] + steps[split, 1]
            values[old] += steps[split, 0]
    return int(depths.max())


@kernel
def _add(matrix: Floats, raw: Floats, parts: Floats, questions: Any, paths: Any) -> None:
    features, edges, view_ends, translations, views, masks, cuts = questions
    depth, starts, leaf, feature, steps, children, values = paths
    for first in range(0, len(matrix), _BLOCK_ROWS):
        block = matrix[first : first + _BLOCK_ROWS]
        walks = len(parts) or len(block) < _WORTH_SWEEPING
        lanes = len(block) if walks else len(block) + -len(block) % _VECTOR_ROWS
        seen, sums = np.zeros((len(translations), lanes), np.uint8), np.zeros(len(block))
        _translate(block, features, edges, view_ends, translations, seen)
        if walks:
            _walk(seen, views, masks, cuts, depth, starts, feature, steps, children, sums, parts[first:])
        else:
            _sweep(seen, views, masks, cuts, starts, leaf, values, sums)
        for row in range(len(block)):
            raw[first + row] += sums[row]


@kernel
def _translate(
    block: Floats, features: Ints, edges: Floats, view_ends: Ints, translations: Bytes, seen: Bytes
) -> None:
    column, bins, view = np.empty(len(block)), np.empty(len(block), np.uint64), 0
    for used in range(len(features)):
        for row in range(len(block)):
            column[row], bins[row] = block[row, np.uint64(features[used])], 0
        # One step of a binary search for all rows at a time: no row waits for another, or for a branch.
        step = 128
        while step:
            if edges[used, step - 1] < np.inf:
                for row in range(len(block)):
                    over = column[row] > edges[used, bins[row] + np.uint64(step - 1)]
                    bins[row] += np.uint64(step) * np.uint64(over)
            step >>= 1
        for row in range(len(block)):
            bins[row] += np.uint64(column[row] == column[row])
        while view < view_ends[used]:
            translation, out = translations[view], seen[view]
            for row in range(len(block)):
                out[row] = translation[bins[row]]
            view += 1


@kernel
def _sweep(
    seen: Bytes, views: Indices, masks: Bytes, cuts: Bytes, starts: Indices, leaf: Bytes, values: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    leaves = np.empty(seen.shape[1], np.uint8)
    for tree in range(len(starts) - 1):
        leaves[:] = 0
        start = np.uint64(starts[tree])
        for split in range(start, np.uint64(starts[tree + 1])):
            view, mask, cut, old = views[split], masks[split], cuts[split], leaf[split]
            change = np.uint8(old ^ np.uint8(split - start + np.uint64(1)))
            for lane in range(len(leaves)):
                moves = (leaves[lane] == old) & (np.uint8(seen[view, lane] & mask) > cut)
                leaves[lane] ^= change if moves else np.uint8(0)
        offset = start + np.uint64(tree)
        for row in range(len(sums)):
            sums[row] += values[offset + leaves[row]]


@kernel
def _walk(
    seen: Bytes, views: Indices, masks: Bytes, cuts: Bytes, depth: int, starts: Indices, feature: Indices,
    steps: Floats, children: Indices, sums: Floats, parts: Floats,
) -> None:  # fmt: skip
    """A row takes one step down every tree at a time, so that no step waits for the one before it."""
    places, gains = np.empty(len(starts) - 1, np.uint32), np.empty(len(starts) - 1)
    own, shares = np.empty(len(seen), np.uint8), np.empty(parts.shape[1])
    for row in range(len(sums)):
        for view in range(len(own)):
            own[view] = seen[view, row]
        for tree in range(len(places)):
            places[tree], gains[tree] = starts[tree], 0
        shares[:] = 0
        for _ in range(depth):
            for tree in range(len(places)):
                split = places[tree]
                side = np.uint64(own[views[split]] & masks[split] > cuts[split])
                places[tree], step = children[split, side], steps[split, side]
                gains[tree] += step
                if len(shares):
                    shares[feature[split]] += step
        for tree in range(len(places)):
            sums[row] += gains[tree]
        for column in range(len(shares)):
            parts[row, column] += shares[column]
