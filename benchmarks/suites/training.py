"""Fitting stumps to an array, binning included. Every library may use all the cores."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import polars as pl
import xgboost
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import average_precision_score

from benchmarks.figures import Figure, agree, ratio
from benchmarks.inputs.tables import Labelled, labelled
from benchmarks.peers import classic as classic_peer
from benchmarks.workbench import THREADS, Workbench, timed
from fraudscore.model.arrays import Floats
from fraudscore.trainer import BoostedStumps
from fraudscore.trainer.clusters.spanning_tree import SpanningTree

ROUNDS = 300
ADABOOST_ROUNDS = 2
ADABOOST_ROWS = 200_000
Predict = Callable[[Floats], Any]


def fit_fraudscore(data: Labelled) -> Predict:
    fitted = BoostedStumps(rounds=ROUNDS).fit(*data)
    return lambda matrix: fitted.predict_proba(matrix)[:, 1]


def fit_xgboost(data: Labelled, step: float) -> Predict:
    settings = {"objective": "binary:logistic", "max_depth": 1, "eta": step, "nthread": THREADS}
    return xgboost.train(settings, xgboost.QuantileDMatrix(*data, nthread=THREADS), ROUNDS).inplace_predict


def fit_lightgbm(data: Labelled, step: float) -> Predict:
    settings = {"objective": "binary", "num_leaves": 2, "eta": step, "num_threads": THREADS, "verbose": -1}
    # XGBoost's defaults. With its own, LightGBM's steps run away where fraud is rare.
    settings |= {"lambda_l2": 1, "min_sum_hessian_in_leaf": 1}
    return lightgbm.train(settings, lightgbm.Dataset(*data), ROUNDS).predict


def adaboost_seconds(data: Labelled) -> Figure:
    """Scaled up from a few rounds and rows. Each round sorts every column, so scaling by rows flatters it."""
    matrix, labels = (array[:ADABOOST_ROWS] for array in data)
    short, _ = timed("", lambda: AdaBoostClassifier(n_estimators=ADABOOST_ROUNDS).fit(matrix, labels), 1)
    seconds = short.value * ROUNDS / ADABOOST_ROUNDS * len(data[0]) / len(matrix)
    return Figure("scikit-learn's AdaBoost, extrapolated", [seconds], "s")


def compare(data: Labelled, test: Labelled, step: float, peer_repeats: int) -> Iterator[Figure]:
    fit_fraudscore(labelled(2000, 4, seed=0))  # loads the compiled code
    times, precisions = [], []
    for name, fit, repeats in (
        ("fraudscore", partial(fit_fraudscore, data), 3),
        ("XGBoost", partial(fit_xgboost, data, step), peer_repeats),
        ("LightGBM", partial(fit_lightgbm, data, step), peer_repeats),
    ):
        seconds, predict = timed(name, fit, repeats)
        times.append(seconds)
        precisions.append(average_precision_score(test[1], predict(test[0])))
        yield from (seconds, Figure(f"{name}, average precision", precisions[-1:], ""))
    ours, *peers = times
    yield ratio("the faster peer over fraudscore", min(peers, key=lambda peer: peer.value), ours, at_least=8)
    yield Figure(
        "average precision less the better peer's", [precisions[0] - max(precisions[1:])], "", -0.005
    )
    yield (adaboost := adaboost_seconds(data))
    yield ratio("AdaBoost over fraudscore", adaboost, ours, at_least=100)


def simulated(bench: Workbench, rows: int, columns: int, peer_repeats: int) -> Iterator[Figure]:
    data = labelled(bench.sized(rows, least=2000), columns, seed=1)
    return compare(data, labelled(bench.sized(200_000, least=2000), columns, seed=2), 0.5, peer_repeats)


def ulb(bench: Workbench) -> Iterator[Figure]:
    table = pl.read_parquet(bench.dataset("ulb/creditcard.parquet"))
    matrix = table.drop("Time", "Class").to_numpy(order="c")
    labels = table["Class"].cast(pl.Int8).to_numpy()
    cut = int(0.7 * len(table))
    rows = bench.sized(cut, least=10_000)
    return compare((matrix[:rows], labels[:rows]), (matrix[cut:], labels[cut:]), 0.1, peer_repeats=3)


def classic(bench: Workbench) -> Iterator[Figure]:
    numbers = np.array(bench.dataset("princeton/large_training.txt").read_text().split(), np.float64)
    rows, width = numbers[:2].astype(int)
    places, labels, amounts = np.split(numbers[2:], [2 * width, 2 * width + rows])
    clusters = SpanningTree.of(places.reshape(width, 2)).cut(64)
    data = (amounts.reshape(rows, width) @ np.eye(64)[clusters], labels.astype(np.int8))
    rounds = bench.sized(1000)
    BoostedStumps(algorithm="classic", rounds=1).fit(*data)  # loads the compiled code
    ours, fitted = timed(
        "fraudscore", lambda: BoostedStumps(algorithm="classic", rounds=rounds).fit(*data), 5
    )
    theirs, expected = timed("presorted NumPy", lambda: classic_peer.fit(*data, rounds), 3)
    stumps = fitted.stumps_
    found = zip(
        stumps.feature.tolist(),
        stumps.threshold.tolist(),
        (stumps.above < stumps.below).tolist(),
        strict=True,
    )
    agree(list(found) == expected, "the stumps differ")
    yield from (ours, theirs, ratio("NumPy over fraudscore", theirs, ours, at_least=15))
