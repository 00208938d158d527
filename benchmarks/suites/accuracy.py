"""The default model against XGBoost and LightGBM at their best depth, which get its features ready-made.

The libraries stop early, and have their depth chosen, on the last 15% of the training rows. They aren't
fitted again on all the rows, nor timed on reading and features. `train` does all of that.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import polars as pl
import xgboost

from benchmarks.figures import Figure, ratio
from benchmarks.inputs.transactions import SPARKOV_TEST_FROM
from benchmarks.processes import fraudscore, repeated
from benchmarks.workbench import THREADS, Workbench
from fraudscore.model import load
from fraudscore.model.arrays import Bools, Floats
from fraudscore.trainer import Source, read_history
from fraudscore.trainer.dataset.matrices import model_features
from fraudscore.trainer.metrics.ranking import Ranking

DEPTHS = (3, 6, 8)
LEARNING_RATE, MOST_TREES, PATIENCE = 0.1, 1000, 30
FITTED_SHARE = 0.85


class Rows(NamedTuple):
    matrix: Floats
    fraud: Bools

    def cut(self, at: int) -> tuple[Rows, Rows]:
        return Rows(self.matrix[:at], self.fraud[:at]), Rows(self.matrix[at:], self.fraud[at:])


type Predict = Callable[[Floats], Any]
type Fit = Callable[[Rows, Rows, list[int], int], Predict]


def fit_xgboost(fitted: Rows, held: Rows, categories: list[int], depth: int) -> Predict:
    types = ["c" if column in categories else "q" for column in range(fitted.matrix.shape[1])]
    options: dict[str, Any] = {"feature_types": types, "enable_categorical": True, "nthread": THREADS}
    data = xgboost.QuantileDMatrix(*fitted, **options)
    settings = {"objective": "binary:logistic", "max_depth": depth, "eta": LEARNING_RATE, "nthread": THREADS}
    watched = [(xgboost.QuantileDMatrix(*held, ref=data, **options), "held")]
    booster = xgboost.train(
        settings, data, MOST_TREES, evals=watched, early_stopping_rounds=PATIENCE, verbose_eval=False
    )
    return booster[: booster.best_iteration + 1].inplace_predict


def fit_lightgbm(fitted: Rows, held: Rows, categories: list[int], depth: int) -> Predict:
    settings = {"objective": "binary", "eta": LEARNING_RATE, "num_threads": THREADS, "verbose": -1}
    settings |= {"max_depth": depth, "num_leaves": min(2**depth, 63), "early_stopping_round": PATIENCE}
    # XGBoost's defaults, and a longest step. With its own, LightGBM's steps run away where fraud is rare.
    settings |= {"lambda_l2": 1, "min_sum_hessian_in_leaf": 1, "max_delta_step": 3}
    data = lightgbm.Dataset(*fitted, categorical_feature=categories)
    return lightgbm.train(settings, data, MOST_TREES, [data.create_valid(*held)]).predict


@dataclass(frozen=True)
class Tuned:
    depth: int
    seconds: float
    held_out_precision: float
    predict: Predict


def best_depth(fit: Fit, training: Rows, categories: list[int]) -> Tuned:
    fitted, held = training.cut(int(FITTED_SHARE * len(training.fraud)))
    tried = []
    for depth in DEPTHS:
        started = time.perf_counter()
        predict = fit(fitted, held, categories, depth)
        seconds = time.perf_counter() - started
        precision = Ranking.of(predict(held.matrix), held.fraud).average_precision() or 0
        tried.append(Tuned(depth, seconds, precision, predict))
    return max(tried, key=lambda each: each.held_out_precision)


def quality(name: str, scores: Floats, fraud: Bools, targets: dict[str, float]) -> list[Figure]:
    ranking = Ranking.of(scores, fraud)
    precision = ranking.average_precision() or 0
    missed = 100 * (1 - ranking.recall[ranking.precision >= 0.9].max(initial=0))
    return [
        Figure(f"{name}, average precision", [precision], "", at_least=targets.get("precision")),
        Figure(f"{name}, frauds missed at 90% precision", [missed], "%", at_most=targets.get("missed")),
    ]


def contest(bench: Workbench, table: pl.DataFrame, trained_rows: int, **targets: float) -> Iterator[Figure]:
    """The first rows of the table are for training, and the rest for the test."""
    whole, early, path = (Path(bench.scratch, name) for name in ("all.parquet", "early.parquet", "model"))
    # At a smaller scale, the rows nearest to the cut remain.
    start = max(trained_rows - bench.sized(trained_rows, least=30_000), 0)
    table[start:].write_parquet(whole)
    table[start:trained_rows].write_parquet(early)
    ours, _ = repeated("fraudscore train, from file to model", fraudscore("train", early, "--out", path), 3)
    model = load(path)
    history = read_history(Source(whole), model)
    everything = Rows(model_features(model, history, np.arange(len(history))), history.labels == 1)
    training, test = everything.cut(trained_rows - start)
    figures = quality("fraudscore", model.predict(test.matrix), test.fraud, targets)
    yield from (ours, *figures)
    categories = [model.kind.position[name] for name in model.kind.columns.categories]
    times, precisions = [], []
    for library, fit in (("XGBoost", fit_xgboost), ("LightGBM", fit_lightgbm)):
        tuned = best_depth(fit, training, categories)
        name = f"{library} at depth {tuned.depth}"
        theirs = quality(name, tuned.predict(test.matrix), test.fraud, {})
        times.append(Figure(f"{name}, one fit", [tuned.seconds], "s"))
        precisions.append(theirs[0].value)
        yield from (times[-1], *theirs)
    yield Figure("average precision less the better peer's", [figures[0].value - max(precisions)], "", -0.002)
    faster = min(times, key=lambda figure: figure.value)
    yield ratio("the faster peer over fraudscore", faster, ours, at_least=targets.get("speed"))


def sparkov(bench: Workbench) -> Iterator[Figure]:
    table = pl.read_parquet(bench.dataset("sparkov/transactions.parquet"))
    before = int((table["time"] < SPARKOV_TEST_FROM).sum())
    return contest(bench, table, before, precision=0.991, missed=2, speed=2)


def ulb(bench: Workbench) -> Iterator[Figure]:
    table = pl.read_parquet(bench.dataset("ulb/creditcard.parquet")).drop("Time")
    return contest(bench, table, int(0.7 * len(table)), precision=0.785)
