"""LightGBM's trees as a model's own arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import lightgbm

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.trees import Trees
from fraudscore.trainer.fitting.trees.coding import Coded

# Where no ordinary row comes, a branch's mean is that of the rows that it was grown on.
_TRACE_OF_WEIGHT = 1e-6


class Split(NamedTuple):
    """One entry of each array of `Trees`."""

    leaf: int
    feature: int
    threshold: float
    missing_moves: bool
    below: float
    above: float
    staying: tuple[int, ...] | None


class Tree(NamedTuple):
    mean: float  # over ordinary rows; the splits give a row's difference from it
    splits: list[Split]


def read_trees(booster: lightgbm.Booster, coded: Coded, ordinary: Ints) -> list[Tree]:
    """A branch's step is the change in the tree's mean value over the `ordinary` rows.

    So each feature's contribution averages zero over them, as with the stumps.
    """
    dumped = [tree for tree in booster.dump_model()["tree_info"] if tree["num_leaves"] > 1]
    if not dumped:
        return []
    leaves = np.asarray(booster.predict(coded.matrix[ordinary], pred_leaf=True, num_threads=1))
    return [
        _read_tree(tree, np.bincount(leaves[:, tree["tree_index"]], minlength=tree["num_leaves"]), coded)
        for tree in dumped
    ]


def _read_tree(tree: dict[str, Any], visits: Ints, coded: Coded) -> Tree:
    splits: dict[int, Split] = {}

    def read(node: dict[str, Any], leaf: int) -> tuple[float, float]:
        """The node's mean value and weight. LightGBM numbers splits and leaves as `Trees` does."""
        if "leaf_index" in node:
            return node["leaf_value"], int(visits[leaf]) + _TRACE_OF_WEIGHT * (1 + node["leaf_weight"])
        index, feature = node["split_index"], node["split_feature"]
        below, below_weight = read(node["left_child"], leaf)
        above, above_weight = read(node["right_child"], index + 1)
        weight = below_weight + above_weight
        mean = (below * below_weight + above * above_weight) / weight
        if feature in coded.categories:
            places = [int(place) for place in node["threshold"].split("||")]
            threshold, moves, staying = 0.0, True, tuple(sorted(coded.categories[feature][places].tolist()))
        else:
            # If no row lacked the value, one that does goes the way of most ordinary rows.
            never_missing = node["missing_type"] == "None"
            moves = above_weight > below_weight if never_missing else not node["default_left"]
            threshold, staying = coded.threshold(feature, node["threshold"]), None
        splits[index] = Split(leaf, feature, threshold, moves, below - mean, above - mean, staying)
        return mean, weight

    mean, _ = read(tree["tree_structure"], 0)
    return Tree(mean, [splits[index] for index in sorted(splits)])


def as_arrays(trees: Sequence[Tree]) -> Trees:
    splits = [split for tree in trees for split in tree.splits]
    leaf, feature, threshold, moves, below, above = map(np.array, list(zip(*splits, strict=True))[:-1])
    sets = {index: split.staying for index, split in enumerate(splits) if split.staying is not None}
    sizes = np.array([len(tree.splits) for tree in trees])
    return Trees(sizes, leaf, feature, threshold, moves, below, above, sets)


def add_values(trees: Sequence[Tree], *targets: tuple[Floats, Floats]) -> None:
    """For each pair of a matrix and its rows' log-odds, add what the trees give."""
    if trees:
        arrays, base = as_arrays(trees), sum(tree.mean for tree in trees)
        for matrix, raw in targets:
            raw += base
            arrays.add(matrix, raw)
