"""`train` and `evaluate` on small simulated files."""

import logging
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer import Settings, Source, evaluate, read_history, train
from fraudscore.trainer.fitting import training
from fraudscore.trainer.simulation.payments import Scenario, simulate

RULES = """
[[rule]]
name = "typo"
verdict = "not_fraud"
when.velocty.above = 0

[[rule]]
name = "watched"
verdict = "fraud"
when.note.in = ["watch"]
when.tenure.above = -100
"""


def payments(rows, seed):
    rng = np.random.default_rng(seed)
    shop = rng.integers(0, 15, rows)
    tenure, velocity = rng.normal(size=(2, rows))
    odds = -4.5 + 2 * velocity + 3 * np.isin(shop, [2, 9, 11])
    return pl.DataFrame(
        {
            "tenure": tenure,
            "velocity": velocity,
            "shop": [f"shop {code}" for code in shop],
            "label": (rng.logistic(size=rows) < odds).astype(int),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    payments(8000, seed=0).write_csv(folder / "train.csv")
    payments(20_000, seed=1).write_csv(folder / "test.csv")
    return folder


@pytest.fixture(scope="module")
def history(folder):
    return read_history(Source(folder / "train.csv"))


@pytest.fixture(scope="module")
def judge(folder):
    return lambda model: evaluate(model, read_history(Source(folder / "test.csv"), model))


def summaries(folder, coordinates, rows=400):
    """Fraud is high spend at the first location."""
    amounts = np.random.default_rng(0).integers(0, 50, (rows, len(coordinates)))
    labels = np.arange(rows) % 2
    amounts[:, 0] += 400 * labels
    lines = [(rows, len(coordinates)), *np.asarray(coordinates).tolist(), labels, *amounts]
    (folder / "summaries.txt").write_text("\n".join(" ".join(map(str, line)) for line in lines))
    return read_history(Source(folder / "summaries.txt"))


@pytest.mark.parametrize("algorithm", ["real", "adaboost"])
def test_scores_are_probabilities_on_new_rows(history, judge, algorithm):
    judged = judge(train(history, Settings(algorithm=algorithm)))
    for low, high in [(0, 0.05), (0.05, 0.5), (0.5, 1)]:
        band = (low < judged.scores) & (judged.scores <= high)
        assert judged.scores[band].mean() == pytest.approx(judged.fraud[band].mean(), rel=0.25)


def test_undersampling_is_undone_by_calibration(history, judge):
    judged = judge(train(history, Settings(undersample=1)))
    assert judged.scores.mean() == pytest.approx(judged.fraud.mean(), rel=0.2)


def test_a_sampled_history_keeps_its_base_rate_and_spread(history, judge, monkeypatch):
    monkeypatch.setattr(training, "FITTED_ROWS", 2500)
    model = train(history, Settings(alert_rate=0.05))
    judged = judge(model)
    assert judged.scores.mean() == pytest.approx(judged.fraud.mean(), rel=0.1)
    assert judged.verdicts.fraud.mean() == pytest.approx(0.05, rel=0.2)
    assert model.spread.drift(model.spread.counts(judged.verdicts.features, judged.scores)).max() < 0.05


def test_rates_and_precision_hold_on_new_rows(history, judge):
    figures = judge(train(history, Settings(alert_rate=0.1, block_rate=0.02))).figures
    assert figures["alerts"] / figures["rows"] == pytest.approx(0.1, rel=0.15)
    assert figures["blocks"] / figures["rows"] == pytest.approx(0.02, rel=0.25)
    assert judge(train(history, Settings(precision=0.8))).figures["precision"] == pytest.approx(0.8, abs=0.05)


def test_a_threshold_that_rests_on_a_few_rows_is_pointed_out(history, caplog):
    train(history, Settings(rounds=50, alert_rate=0.01))
    assert "rough" not in caplog.text
    train(history, Settings(rounds=50, alert_rate=0.0005))
    assert "rough" in caplog.text


def test_of_two_thresholds_that_cross_the_one_given_as_a_score_stands(history):
    low = train(history, Settings(rounds=10, block_threshold=0.01)).policy
    high = train(history, Settings(rounds=10, threshold=0.9, block_rate=0.5)).policy
    assert (low.threshold, low.block_threshold, high.threshold, high.block_threshold) == (
        0.01,
        0.01,
        0.9,
        0.9,
    )


def test_rules_are_stored_and_count_in_the_figures(command, folder, tmp_path, caplog):
    payments(500, seed=2).with_columns(note=pl.lit("watch")).write_csv(tmp_path / "rows.csv")
    (tmp_path / "rules.toml").write_text(RULES)
    options = ["--rules", tmp_path / "rules.toml", "--ignore", "note", "--rounds", 10]
    command("train", tmp_path / "rows.csv", "--out", tmp_path / "m", *options)
    assert "no row of the data has 'velocty'" in caplog.text
    facts = command("inspect", tmp_path / "m", "--json")
    assert facts["rules"] == ["typo", "watched"]
    assert (
        facts["figures"]["alerts"]
        == command("evaluate", tmp_path / "m", tmp_path / "rows.csv", "--json")["alerts"]
        == 500
    )


def test_train_never_writes_over_its_data(command, folder):
    with pytest.raises(UsageError, match="would be written over"):
        command("train", folder / "train.csv", "--out", folder / "train.csv")


def test_evaluating_on_the_training_data_is_pointed_out(command, folder, tmp_path, caplog):
    command("train", folder / "train.csv", "--out", tmp_path / "m", "--rounds", 5)
    command("evaluate", tmp_path / "m", folder / "test.csv")
    assert "flatter" not in caplog.text
    command("evaluate", tmp_path / "m", folder / "train.csv")
    assert "flatter" in caplog.text


def test_without_labels_an_alert_rate_sets_the_threshold(folder, judge, tmp_path):
    pl.read_csv(folder / "train.csv").drop("label").write_csv(tmp_path / "unlabelled.csv")
    history = read_history(Source(tmp_path / "unlabelled.csv"))
    model = train(history, Settings(detector="pca", alert_rate=0.1))
    assert judge(model).verdicts.fraud.mean() == pytest.approx(0.1, rel=0.2)
    assert model.provenance.figures == {}
    with pytest.raises(FraudscoreError, match="no row has a label"):
        train(history)


def test_figures_are_those_of_scikit_learn(history, judge):
    judged = judge(train(history, Settings(rounds=30, threshold=0.2)))
    for name in ("accuracy", "precision", "recall", "f1"):
        expected = getattr(metrics, f"{name}_score")(judged.fraud, judged.scores > 0.2)
        assert judged.figures[name] == pytest.approx(expected)
    for name in ("roc_auc", "average_precision"):
        assert judged.figures[name] == pytest.approx(
            getattr(metrics, f"{name}_score")(judged.fraud, judged.scores)
        )


def test_held_out_figures_are_not_those_of_the_fitted_rows(history):
    model = train(history, Settings(rounds=1500, depth=1, params={"learning_rate": "1", "l2": "0"}))
    fitted = evaluate(model, history).figures["average_precision"]
    assert model.provenance.figures["average_precision"] < fitted - 0.05


def test_a_reason_shows_the_category_and_an_unseen_one_is_ordinary(history):
    model = train(history, Settings(rounds=50))
    risky, unseen = (
        model.score_event({"id": 1, "features": {"tenure": 0, "velocity": 1.3, "shop": shop}})
        for shop in ("shop 9", "opened today")
    )
    assert {"feature": "shop", "value": "shop 9"}.items() <= max(
        risky["reasons"], key=lambda reason: reason["feature"] == "shop"
    ).items()
    assert unseen["verdict"] == "not_fraud"


def test_rows_outside_those_given_are_not_learnt_from(folder, history):
    flipped = pl.read_csv(folder / "train.csv").with_columns(
        label=pl.when(pl.int_range(pl.len()) < 3000).then("label").otherwise(1 - pl.col("label"))
    )
    flipped.write_csv(folder / "flipped.csv")
    rows, settings = np.arange(3000), Settings(rounds=20)
    other = read_history(Source(folder / "flipped.csv"))
    assert train(history, settings, rows).hash == train(other, settings, rows).hash


def test_the_command_says_what_it_picked_and_repeats_in_another_process(fraudscore, command, folder, history):
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
    done = fraudscore("train", folder / "train.csv", "--out", folder / "m.joblib", env=os.environ | threads)
    facts = command("inspect", folder / "m.joblib", "--json")
    assert facts["model"] == train(history).hash != train(history, Settings(seed=1)).hash
    assert f"rounds: {facts['rounds']} (picked)" in done.stderr
    assert f"threshold: {facts['threshold']:.4g} (picked" in done.stderr
    assert (facts["kind"], facts["k"], facts["features"]) == (
        "features",
        None,
        ["tenure", "velocity", "shop"],
    )
    assert facts["model"] in done.stdout
    assert facts["model"] in command("inspect", folder / "m.joblib")


def test_transactions_are_held_out_by_time(tmp_path):
    simulation = simulate(Scenario(rows=12_000, days=40))
    simulation.transactions.write_parquet(tmp_path / "transactions.parquet")
    simulation.locations.write_csv(tmp_path / "locations.csv")
    history = read_history(Source(tmp_path / "transactions.parquet", locations=tmp_path / "locations.csv"))
    trained = training.train_and_judge(history, Settings(rounds=50))
    held = history.times[trained.held_out.rows]
    assert held.min() > np.median(history.times)
    assert (trained.model.provenance.first_time, trained.model.provenance.last_time) == (
        history.times.min(),
        held.max(),
    )


def test_a_chained_spanning_tree_is_passed_over_unless_k_is_given(tmp_path, caplog):
    caplog.set_level(logging.INFO, "fraudscore")
    town = np.random.default_rng(0).random((300, 2))
    farms = np.column_stack([np.arange(2, 18) ** 2, np.zeros(16)])
    history = summaries(tmp_path, np.vstack([town, farms]), rows=100)
    train(history, Settings(rounds=5))
    assert "chains nearly all locations into one cluster at k = 2, 4, 8, 16" in caplog.text
    assert "trying k = 8 (kmeans)" in caplog.text
    assert "trying k = 8 (mst)" not in caplog.text
    assert np.bincount(train(history, Settings(k=8, rounds=5)).kind.clusters).max() == 309
    assert "cluster sizes 309, 1, 1" in caplog.text


def test_a_handful_of_rows_trains_with_nothing_held_out(tmp_path, caplog):
    history = summaries(tmp_path, [[0, 0], [5, 5], [5, 6]], rows=6)
    assert evaluate(train(history), history).figures["accuracy"] == 1
    assert "none is held out" in caplog.text


def test_k_above_the_locations_is_refused(tmp_path):
    with pytest.raises(UsageError, match="--k is 4, but it must be from 1 to the number of locations, 3"):
        train(summaries(tmp_path, [[0, 0], [5, 5], [5, 6]]), Settings(k=4))


def test_one_class_is_refused(history):
    with pytest.raises(FraudscoreError, match=r"only one class: all .* labelled rows are clean"):
        train(history, rows=np.flatnonzero(history.labels == 0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "best"}, "--algorithm must be one of"),
        ({"rounds": 0}, "--rounds must be"),
        ({"k": 3}, "need locations"),
        ({"seed": -1}, "--seed must be"),
        ({"alert_rate": 5}, "such as 0.01 for 1%"),
        ({"threshold": float("nan")}, "finite"),
        ({"threshold": 50}, "from 0 to 1"),
        ({"threshold": 0.5, "precision": 0.9}, "give one of them"),
        ({"threshold": 0.5, "block_threshold": 0.2}, "at most --block-threshold"),
        ({"params": {"gamma": "1"}}, "take learning_rate, l2"),
        ({"params": {"l2": "much"}}, "must be a number"),
        ({"detector": "rules"}, "needs --rules"),
    ],
)
def test_settings_that_cannot_work_are_explained(history, settings, message):
    with pytest.raises(UsageError, match=message):
        train(history, Settings(**settings))


def test_the_default_path_does_not_import_scikit_learn():
    code = "import sys; from fraudscore.trainer import train, evaluate; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
