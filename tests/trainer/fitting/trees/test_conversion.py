"""A model's trees against the LightGBM booster that they were read from."""

import lightgbm
import numpy as np
import pytest

from fraudscore.trainer.fitting.boosting.records import Examples
from fraudscore.trainer.fitting.trees.coding import MOST_CATEGORIES, Coded
from fraudscore.trainer.fitting.trees.conversion import add_values, as_arrays, read_trees

ROWS, CODES = 6000, 3 * MOST_CATEGORIES


@pytest.fixture(scope="module", params=[0, 1])
def grown(request):
    """Fraud depends on being missing, on extremes, and on more categories than the trees tell apart."""
    random = np.random.default_rng(request.param)
    matrix = random.normal(size=(ROWS, 5))
    matrix[:, 2], matrix[:, 3] = random.integers(3, size=ROWS), random.integers(7, size=ROWS)
    matrix[:, 4] = np.floor(CODES * random.random(ROWS) ** 3)
    matrix[:20, 0], matrix[20:40, 0] = np.inf, -np.inf
    matrix[:, 1:][random.random((ROWS, 4)) < 0.1] = np.nan
    risk = np.nan_to_num(
        matrix[:, 0].clip(-3, 3) * (matrix[:, 3] % 2 - 0.5) + matrix[:, 4] % 3 + matrix[:, 1]
    )
    fraud = risk + 2 * np.isnan(matrix[:, 2]) + random.normal(size=ROWS) > 2
    coded = Coded.of(Examples(matrix, fraud, np.ones(ROWS), {3: 7, 4: CODES}), random)
    params = {"objective": "binary", "min_data_in_leaf": 2, "min_data_per_group": 5, "verbosity": -1}
    sample = lightgbm.Dataset(coded.matrix, fraud, categorical_feature=[3, 4])
    booster = lightgbm.train(params | {"num_threads": 1}, sample, 120)
    return matrix, ~fraud, coded, booster, read_trees(booster, coded, np.flatnonzero(~fraud))


def test_our_kernel_on_raw_values_gives_what_lightgbm_predicts(grown):
    matrix, _, coded, booster, trees = grown
    raw = np.zeros(ROWS)
    add_values(trees, (matrix, raw))
    np.testing.assert_allclose(raw, booster.predict(coded.matrix, raw_score=True, num_threads=1), atol=1e-9)
    assert len(as_arrays(trees).sets) > 16


def test_each_contribution_averages_zero_over_ordinary_rows(grown):
    matrix, clean, _, _, trees = grown
    parts = np.zeros(matrix.shape)
    as_arrays(trees).credit(matrix, parts)
    assert np.abs(parts[clean].mean(axis=0)).max() < 1e-4 < parts[~clean].mean(axis=0).min()
