"""Default training against LightGBM's categorical stumps, on simulated data whose signal is in a category."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from fraudscore.trainer import Source, evaluate, read_history, train

lightgbm = pytest.importorskip("lightgbm", reason="the `peers` dependency group is not installed")


def simulated(rows, values, seed):
    """A telling category with a long tail of rare values, one of noise, and a weak number."""
    rng = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, values + 1)
    shop = rng.choice(values, rows, p=popularity / popularity.sum())
    matrix = np.column_stack([shop, rng.integers(0, values, rows), rng.normal(size=rows)])
    return matrix, rng.logistic(size=rows) < -4.5 + rng.normal(0, 1.5, values)[shop] + 0.5 * matrix[:, 2]


def precisions(folder, rows, values, seed):
    matrix, fraud = simulated(rows + 50_000, values, seed)
    columns = {"shop": matrix[:, 0].astype(int), "till": matrix[:, 1].astype(int), "x": matrix[:, 2]}
    pl.DataFrame(columns | {"label": fraud}).write_parquet(folder / "rows.parquet")
    history = read_history(Source(folder / "rows.parquet", categories=["shop", "till"]))
    model = train(history, rows=np.arange(rows))
    ours = evaluate(model, history, np.arange(rows, len(history))).figures["average_precision"]

    settings = {"objective": "binary", "num_leaves": 2, "verbose": -1, "num_threads": 1}
    peer = lightgbm.train(
        settings, lightgbm.Dataset(matrix[:rows], fraud[:rows], categorical_feature=[0, 1]), 200
    )
    # LightGBM gets whichever number of rounds does best on the test rows themselves.
    tried = (peer.predict(matrix[rows:], num_iteration=rounds, num_threads=1) for rounds in (50, 100, 200))
    return ours, max(average_precision_score(fraud[rows:], scores) for scores in tried)


def test_average_precision_is_at_least_lightgbms(tmp_path):
    ours, theirs = precisions(tmp_path, rows=20_000, values=300, seed=0)
    assert ours >= theirs
