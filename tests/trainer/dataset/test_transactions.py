from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fraudscore.model.features.cards.state import CardState
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.dataset.transactions import TransactionFeatures, evaluation_matrix, with_fresh_table
from fraudscore.trainer.fitting.training import train
from fraudscore.trainer.settings import Settings
from fraudscore.trainer.simulation.payments import Scenario, simulate
from tests.model.features.cards.plain import DAY

CUT = datetime(2026, 2, 20, tzinfo=UTC)
CUT_MS = int(CUT.timestamp()) * 1000
EARLY = pl.col("time") < CUT


@pytest.fixture(scope="module")
def world():
    return simulate(Scenario(rows=15_000, days=75, fraud_share=0.05))


@pytest.fixture(scope="module")
def read(world, tmp_path_factory):
    def read(transactions, labels=None, model=None, **options):
        folder = tmp_path_factory.mktemp("history")
        for name, table in {"data": transactions, "places": world.locations, "labels": labels}.items():
            if table is not None:
                table.write_parquet(folder / name)
        listed = [] if labels is None else [folder / "labels"]
        return read_history(
            Source(folder / "data", None if model else folder / "places", listed, maturity_days=6, **options),
            model,
        )

    return read


@pytest.fixture(scope="module")
def model(world, read):
    return train(read(world.transactions.filter(EARLY)), Settings(k=8, rounds=20))


def early_features(history):
    features = TransactionFeatures(history)
    kind, matrix = features.build(
        np.arange(len(features.locations)) % 3, np.flatnonzero(history.times < CUT_MS)
    )
    assert matrix[:, kind.names.index("location_fraud_run")].any()
    return matrix


def later(change, name):
    return pl.when(EARLY).then(name).otherwise(change).alias(name)


def test_changing_future_rows_or_labels_changes_no_earlier_feature(world, read):
    expected = early_features(read(world.transactions))
    unknown_yet = pl.col("time") >= CUT - timedelta(days=8)
    changed = world.transactions.with_columns(
        *(later(pl.col(name).shuffle(1), name) for name in ("card", "location", "amount")),
        label=pl.when(unknown_yet).then(1 - pl.col("label")).otherwise("label"),
    )
    assert_array_equal(early_features(read(changed)), expected)
    assert_array_equal(early_features(read(changed.filter(EARLY))), expected)
    # The labels of one day earlier had arrived, so this comparison can fail.
    known = pl.col("time") >= CUT - timedelta(days=9)
    leaked = changed.with_columns(label=pl.when(known).then(1).otherwise("label"))
    assert not np.array_equal(early_features(read(leaked)), expected, equal_nan=True)


def test_later_chargebacks_and_reversals_change_no_earlier_feature(world, read):
    unlabelled = world.transactions.drop("label")
    arrived = world.chargebacks.filter(pl.col("label_time") < CUT).with_columns(label=1)
    reversals = arrived.head(100).with_columns(label_time=CUT, label=0)
    surprises = unlabelled.gather_every(9).select("id", label_time=pl.max_horizontal("time", CUT), label=1)
    everything = pl.concat([arrived, reversals, surprises], how="vertical_relaxed")
    assert_array_equal(
        early_features(read(unlabelled, everything)), early_features(read(unlabelled, arrived))
    )


def test_a_fresh_table_gives_a_worker_the_features_that_evaluation_uses(world, read, model):
    history = read(world.transactions, model=model)
    morning = CUT + timedelta(days=10)
    last_night = world.transactions.head(1).with_columns(
        id=-1, card=pl.lit("x"), time=morning - timedelta(milliseconds=1)
    )
    known = pl.concat(
        [world.transactions.filter(pl.col("time") < morning), last_night], how="vertical_relaxed"
    )
    fresh = with_fresh_table(model, read(known))
    assert fresh.kind.known.as_of == CUT_MS + 10 * DAY
    assert fresh.hash != model.hash
    assert fresh.detector is model.detector
    day = np.flatnonzero(history.times // DAY == CUT_MS // DAY + 10)
    served = fresh.kind.matrix(history.events, fresh.money, CardState().admit(history.events))
    assert_array_equal(served[day], evaluation_matrix(model, history, day))
    assert fresh.kind.older_rows(history.events) == day[0]


def test_older_data_leaves_a_newer_table_alone(world, read, model):
    assert with_fresh_table(model, read(world.transactions.head(5000))) is model


def test_evaluation_of_new_data_starts_from_the_models_table(world, read, model):
    history = read(world.transactions.filter(~EARLY), model=model)
    rows = np.flatnonzero(history.times < CUT_MS + 7 * DAY)
    served = model.kind.matrix(history.events, model.money, CardState().admit(history.events))[rows]
    assert served[:, model.kind.names.index("location_frauds_30d")].any()
    assert_array_equal(evaluation_matrix(model, history, rows), served)


def test_further_columns_are_features_even_under_a_built_in_name(world, read):
    rows = world.transactions.with_columns(seconds_since_last=pl.col("amount") * 2)
    history = read(rows, numeric=["seconds_since_last"])
    model = train(history, Settings(k=2, rounds=5))
    matrix = evaluation_matrix(model, history, np.arange(len(history)))
    columns = dict(zip(model.kind.names, matrix.T, strict=True))
    assert_array_equal(columns["seconds_since_last"], 2 * columns["amount"])
    assert {"category", "computed_seconds_since_last"} <= set(columns)
