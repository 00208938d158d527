"""Columns and clusterers that the user left open are picked on held-out rows."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from fraudscore.trainer import Settings, Source, evaluate, read_history, train
from fraudscore.trainer.fitting.training import train_and_judge
from fraudscore.trainer.simulation.payments import Scenario, simulate

OFFERED = ("noise", "risk")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    table, random = simulate(Scenario(rows=8000, days=40, seed=1)).transactions, np.random.default_rng(0)
    noise, risk, named = random.normal(size=(3, len(table)))
    path = tmp_path_factory.mktemp("selection") / "payments.parquet"
    table.with_columns(noise=noise, risk=pl.col("label") * 4 + risk, named=named).write_parquet(path)
    return replace(read_history(Source(path, numeric=(*OFFERED, "named"))), optional=OFFERED)


@pytest.mark.parametrize("depth", ["auto", 1])
def test_an_offered_column_is_taken_only_if_it_helps_and_a_named_one_always(history, depth):
    model = train(history, Settings(depth=depth, rounds=50))
    assert set(model.kind.columns.numeric) == {"risk", "named"}
    assert set(model.kind.columns.required) <= {"risk", "named", "category"}
    assert evaluate(model, history).figures["roc_auc"] > 0.98


def test_the_voting_algorithms_take_no_offered_column(history):
    assert train(history, Settings(algorithm="classic", rounds=3)).kind.columns.numeric == ("named",)


@pytest.mark.parametrize(("settings", "method"), [({}, "kmeans"), ({"algorithm": "adaboost"}, "mst")])
def test_even_clusters_win_where_the_gaps_mean_nothing(tmp_path, caplog, settings, method):
    """Along a street, the widest gaps are at one end, and fraud shows in the spend at the other."""
    caplog.set_level(logging.INFO, "fraudscore")
    random, gaps = np.random.default_rng(0), np.ones(600)
    gaps[100:355] += np.linspace(0.02, 0.01, 255)
    amounts = random.integers(0, 10, (300, 600))
    labels = amounts[:, 450:].sum(axis=1) > amounts[:, 300:450].sum(axis=1) + 10
    lines = ["300 600", *(f"{x} 0" for x in gaps.cumsum()), *map(str, labels.astype(int))]
    (tmp_path / "street.txt").write_text("\n".join([*lines, *(" ".join(map(str, row)) for row in amounts)]))
    history = read_history(Source(tmp_path / "street.txt"))
    trained = train_and_judge(history, Settings(rounds=25, depth=1, **settings))
    assert trained.model.provenance.settings["clusterer"] == method
    assert ("the cluster sums change the held-out loss by -" in caplog.text) == (method == "kmeans")
