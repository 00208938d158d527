"""The trees' kernels against a plain statement of them, and the checks that keep them in bounds."""

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.detectors.trees import MOST_EDGES, MOST_SPLITS, Trees
from fraudscore.model.stored import from_plain, to_plain

WIDTH, CODES = 5, 40  # the last feature is a category
PLACES = np.linspace(-2, 2, MOST_EDGES)


def random_trees(random, sizes):
    count = sum(sizes)
    feature = random.integers(WIDTH, size=count)
    return Trees(
        sizes=np.array(sizes),
        leaf=np.array([random.integers(order + 1) for size in sizes for order in range(size)]),
        feature=feature,
        threshold=random.choice(PLACES, count),
        missing_moves=random.random(count) < 0.5,
        below=random.normal(size=count),
        above=random.normal(size=count),
        sets={
            split: tuple(random.choice(CODES, random.integers(1, 20), replace=False).tolist())
            for split in np.flatnonzero(feature == WIDTH - 1).tolist()
        },
    )


def random_rows(random, count):
    """Many values lie exactly on a threshold."""
    matrix = random.choice([*PLACES, *(PLACES + 1e-9), -np.inf, np.inf], (count, WIDTH))
    matrix[:, -1] = random.integers(CODES + 3, size=count)
    return np.where(random.random(matrix.shape) < 0.1, np.nan, matrix)


def plain_contributions(trees, matrix):
    parts, split = np.zeros(matrix.shape), 0
    for size in trees.sizes:
        leaves = np.zeros(len(matrix), int)
        for order in range(size):
            values, here = matrix[:, trees.feature[split]], leaves == trees.leaf[split]
            over = (
                ~np.isin(values, trees.sets[split])
                if split in trees.sets
                else values > trees.threshold[split]
            )
            moves = np.where(np.isnan(values), trees.missing_moves[split], over)
            parts[:, trees.feature[split]] += here * np.where(moves, trees.above[split], trees.below[split])
            leaves[here & moves] = order + 1
            split += 1
    return parts


def under_one_stump(trees):
    one = np.ones(1)
    return Stumps(WIDTH, np.zeros(1, int), 0 * one, -one, one, 0 * one, base=-0.25, trees=trees)


@pytest.mark.parametrize("sizes", [[1], [3, 1, 7], [23] * 40, [MOST_SPLITS] * 12])
def test_scores_and_contributions_follow_the_plain_statement(sizes):
    random = np.random.default_rng(len(sizes))
    trees, matrix = random_trees(random, sizes), random_rows(random, 1100)
    detector = from_plain(to_plain(under_one_stump(trees)), Stumps)
    expected = plain_contributions(trees, matrix) + replace(detector, trees=None).contributions(matrix)
    np.testing.assert_allclose(detector.contributions(matrix), expected, atol=1e-10)
    np.testing.assert_allclose(detector.score(matrix), 1 / (1 + np.exp(0.25 - expected.sum(axis=1))))


@pytest.mark.parametrize("size", [1, 15, 16, 129])
def test_a_score_is_the_same_to_the_bit_in_any_batch(size):
    random = np.random.default_rng(0)
    detector, matrix = under_one_stump(random_trees(random, [23] * 30)), random_rows(random, 1100)
    batches = [detector.score(matrix[start : start + size]) for start in range(0, len(matrix), size)]
    assert np.concatenate(batches).tolist() == detector.score(matrix).tolist()


def test_depth_is_that_of_the_longest_path():
    trees = random_trees(np.random.default_rng(0), [1, 4])
    assert replace(trees, leaf=np.array([0, 0, 0, 1, 3])).depth == 3
    assert under_one_stump(None).describe()["depth"] == 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"sizes": [2, 2]}, "sizes"),
        ({"sizes": [0, 5]}, "sizes"),
        ({"sizes": [6, -1]}, "sizes"),
        ({"sizes": [[2, 3]]}, "sizes"),
        ({"leaf": [0, 1, 1, 0, 0]}, "leaf"),
        ({"leaf": [0, -1, 0, 0, 0]}, "leaf"),
        ({"feature": [0, 0, 0, 0, WIDTH]}, "feature"),
        ({"feature": [0, 0, 0, 0, -1]}, "feature"),
        ({"threshold": [0, 0, 0, 0, np.nan]}, "threshold"),
        ({"above": [0, 0, 0, 0, np.inf]}, "value"),
        ({"below": [0.0]}, "incomplete"),
        ({"sets": {5: (1,)}}, "no split"),
        ({"sets": {0: ()}}, "empty"),
        ({"sets": {0: (-1,)}}, "code"),
        ({"sets": {0: tuple(range(MOST_EDGES))}}, "too many places"),
    ],
)
def test_damaged_trees_are_refused_on_loading(damage, message):
    plain = to_plain(under_one_stump(random_trees(np.random.default_rng(0), [2, 3])))
    plain["trees"] |= to_plain({k: v if k == "sets" else np.array(v) for k, v in damage.items()})
    with pytest.raises(msgspec.ValidationError, match=message):
        from_plain(plain, Stumps)
