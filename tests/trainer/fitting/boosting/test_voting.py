"""classic and adaboost against plain statements of them."""

import math
import re
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

from fraudscore.trainer.fitting.boosting.exact import StumpSearch
from fraudscore.trainer.fitting.boosting.records import Examples
from fraudscore.trainer.fitting.boosting.voting import adaboost, classic


def plain_best(matrix, fraud, weights):
    """Try every stump, in the order in which ties are settled. Gives the stump and its mistakes."""
    tried = []
    for feature, column in enumerate(matrix.T):
        for value in np.unique(column[~np.isnan(column)]):
            for flipped in (False, True):
                for missing_is_fraud in (False, True):
                    wrong = np.where(np.isnan(column), missing_is_fraud, (column > value) ^ flipped) != fraud
                    tried.append((weights[wrong].sum(), (feature, value, flipped), wrong))
    return min(tried, key=lambda entry: entry[0])[1:]


def table(seed, missing=0.0):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-2, 5, (30, 4)).astype(float)
    fraud = matrix[:, 1] + rng.normal(0, 3, 30) > 1
    matrix[rng.random(matrix.shape) < missing] = np.nan
    return Examples(matrix, fraud, np.ones(30))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("missing", [0, 0.2])
def test_classic_equals_exact_arithmetic_ties_included(seed, missing):
    examples = table(seed, missing)
    weights = np.array([Fraction(1, 30)] * 30)
    for stump in islice(classic(examples), 25):
        best, wrong = plain_best(examples.matrix, examples.fraud, weights)
        assert (stump.feature, stump.threshold, stump.below == 1) == best
        assert stump.below + stump.above == 0
        weights[wrong] *= 2


@pytest.mark.parametrize("seed", range(4))
def test_adaboost_weighs_each_vote_by_its_error(seed):
    examples = table(seed, missing=0.1)
    weights = np.random.default_rng(seed).random(30)
    for stump in islice(adaboost(Examples(examples.matrix, examples.fraud, weights)), 15):
        best, wrong = plain_best(examples.matrix, examples.fraud, weights)
        error = weights[wrong].sum() / weights.sum()
        assert (stump.feature, stump.threshold, stump.below > 0) == best
        assert abs(stump.above) == pytest.approx(math.log((1 - error) / error))
        weights = weights * np.where(wrong, (1 - error) / error, 1)


@pytest.mark.parametrize("seed", range(30))
def test_the_search_is_exact_when_a_few_rows_hold_nearly_all_the_weight(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(1, 60, (70, 6)) * (rng.random((70, 6)) < rng.random(6)) * 1.0
    matrix[0], fraud = 30, rng.random(70) < 0.5
    weights = 2 ** rng.integers(0, 45, 70)
    weights[0] = 2 ** (seed + 20)
    choice = StumpSearch(Examples(matrix, fraud, weights * 1.0)).best(weights * 1.0)
    assert choice[:3] == plain_best(matrix, fraud, weights)[0]


def test_adaboost_ends_at_a_perfect_stump():
    examples = Examples(np.arange(6.0)[:, None], np.arange(6) > 2, np.ones(6))
    (stump,) = adaboost(examples)
    assert stump.threshold == 2
    assert -math.inf < stump.below < 0 < stump.above < math.inf


@pytest.mark.parametrize("number", range(1, 6))
def test_princeton_stumps(datasets, number):
    n, k, *values = map(float, (datasets / f"princeton/stump_{number}.txt").read_text().split())
    cells, labels, weights = np.split(np.array(values), [int(n * k), int(n * k + n)])
    choice = StumpSearch(Examples(cells.reshape(int(n), -1), labels == 1, weights)).best(weights)
    known = re.findall(r"\d+", (datasets / f"princeton/stump_{number}.ans.txt").read_text())
    assert [choice.threshold, choice.feature, choice.flipped] == list(map(int, known))
