import logging

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer.fitting.challengers import catalogue
from fraudscore.trainer.fitting.challengers.harmonic import HarmonicParams, neighbour_graph, propagate
from fraudscore.trainer.fitting.challengers.sample import MOST_VALUES, fit_scaling
from fraudscore.trainer.fitting.training import train
from fraudscore.trainer.metrics.figures import evaluate
from fraudscore.trainer.settings import Settings
from tests.trainer.fitting.challengers.simulated import blobs, fitted, history_of, table

NAN = float("nan")
FITTED = [name for name in catalogue.METHODS if name != "rules"]


def test_scaling_of_missing_values_constants_and_categories():
    matrix = np.array([[1, 0.1, 0, NAN], [3, 0.1, 2, NAN], [NAN, 0.1, NAN, NAN]])
    scaling = fit_scaling(matrix, [2], standardise=True, log=False)
    new = np.array([[5, 1.1, 2, 4], [NAN, NAN, 1, NAN]])
    assert scaling.apply(new).tolist() == [[3, 1, 0, 1, 4], [0, 0, 0, 0, 0]]
    assert scaling.by_feature(np.array([[1.0, 2, 3, 4, 5]])).tolist() == [[1, 2, 7, 5]]


def test_the_logarithm_mirrors_negative_values_and_leaves_codes_alone():
    matrix = np.array([[np.e - 1, 5], [1 - np.e, 5]])
    assert fit_scaling(matrix, [1], standardise=False, log=True).apply(matrix).tolist() == [[1, 1], [-1, 1]]


def test_only_the_commonest_values_of_a_category_get_columns():
    codes = np.r_[np.arange(500), [499, 499]][:, None] * 1.0
    scaling = fit_scaling(codes, [0], standardise=True, log=False)
    assert scaling.columns == MOST_VALUES
    assert 499 in scaling.codes


def test_scaling_and_undersampling_see_only_the_training_rows():
    frame, rows = table(), np.arange(400)
    changed = pl.concat(
        [frame[:400], frame[400:].with_columns(pl.col("first") * 50, label=1 - pl.col("label"))]
    )
    settings = Settings(detector="knn", log=True, undersample=2)
    first, second = (train(history_of(data), settings, rows) for data in (frame, changed))
    assert first.hash == second.hash
    assert first.detector.training_rows == 3 * frame[:400]["label"].sum()


def test_a_sample_keeps_the_frauds_and_the_odds_and_is_stated(caplog):
    labels = (np.arange(5000) < 50).astype(np.int8)
    with caplog.at_level(logging.INFO):
        detector = fitted("kde", blobs(5000)[0], labels, sample=500, gamma=1e-12)
    assert "kde is fitted on a sample of 500 of the 5,000 rows" in caplog.text
    assert (detector.fitted_rows, detector.offered_rows, detector.labels.sum()) == (500, 5000, 50)
    assert detector.score(np.zeros((1, 5))) == pytest.approx(0.01)


@pytest.mark.parametrize("name", ["pca", "kernel-pca", "dictionary"])
def test_with_no_labels_the_threshold_comes_from_an_alert_rate(name):
    history = history_of(table(300).drop("label"))
    model = train(history, Settings(detector=name, alert_rate=0.05))
    flagged = model.predict(model.kind.matrix(history.events, model.money)) > model.policy.threshold
    assert flagged.sum() == 15


def test_the_search_finds_the_number_of_components_that_fraud_lies_outside():
    random = np.random.default_rng(0)
    labels = (np.arange(2000) < 40).astype(np.int8)
    axes = np.linalg.qr(random.normal(size=(8, 8)))[0]
    matrix = random.normal(size=(2000, 3)) * 10 @ axes[:3] + random.normal(0, 0.1, (2000, 8))
    matrix += labels[:, None] * axes[3]
    assert len(fitted("pca", matrix, labels, settings={"standardise": False}, components="search").axes) == 3
    with pytest.raises(FraudscoreError, match="needs some rows labelled"):
        fitted("pca", matrix, np.full(2000, -1, np.int8), components="search")


@pytest.mark.parametrize("kernel", ["uniform", "gaussian", "laplacian"])
def test_each_unlabelled_point_is_the_weighted_mean_of_its_neighbours(kernel):
    matrix, labels = blobs()
    labels[30:] = -1
    detector = fitted("harmonic", matrix, labels, kernel=kernel)
    graph = neighbour_graph(detector.points.T.copy(), HarmonicParams(kernel=kernel))[0].toarray()
    assert (graph == graph.T).all()
    assert not graph.diagonal().any()
    assert (detector.labels[:30] == labels[:30]).all()
    assert detector.labels[30:] == pytest.approx((graph @ detector.labels / graph.sum(axis=1))[30:], abs=1e-9)


def test_labels_spread_evenly_along_a_path_and_an_island_gets_their_mean():
    graph = np.eye(7, k=1)
    graph[4, 5] = 0
    values = propagate(csr_array(graph + graph.T), np.array([0, -1, -1, -1, 1, -1, -1], np.int8))
    assert values == pytest.approx([0, 0.25, 0.5, 0.75, 1, 0.5, 0.5])


def test_rows_outside_the_graphs_sample_are_labelled_too(monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_CELLS", 5 * 200)
    matrix, truth = blobs(600)
    labels = np.where(np.arange(600) < 20, truth, -1).astype(np.int8)
    assert (catalogue.fill_labels(matrix + 20 * truth[:, None], labels, Settings(), ()) == truth).all()


def test_training_options_reach_the_challengers():
    matrix, labels = blobs()
    assert len(fitted("boosted-svm", matrix, labels, settings={"rounds": 3}).votes) == 3
    labels[50:] = -1
    assert fitted("knn", matrix, labels).training_rows == 50
    assert fitted("knn", matrix, labels, settings={"propagate_labels": True}).training_rows == 300


def test_propagated_labels_train_better_stumps_than_the_few_alone():
    frame = table(fraud_share=0.2).sort("label", "signal")
    # Only the most blatant frauds and the most innocent clean rows were reviewed.
    few = frame.with_columns(label=pl.when(~pl.int_range(600).is_between(4, 595)).then("label"))
    accuracies = []
    for spread in (False, True):
        model = train(history_of(few), Settings(propagate_labels=spread))
        unseen = history_of(table(seed=1, fraud_share=0.2), model)
        accuracies.append(evaluate(model, unseen).figures["accuracy"])
    assert accuracies[1] > max(accuracies[0], 0.93)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FITTED)
@pytest.mark.parametrize(
    "rows",
    [[[0, 1], [1, 0]], [[1, 1]] * 12, [[0, NAN], [1, NAN]] * 6, [[1e300, 0], [-1e300, 1]] * 6, [[0], [1]]],
)
def test_degenerate_tables_fit_or_say_why_not(name, rows):
    matrix, labels = np.array(rows, float), (np.arange(len(rows)) % 2).astype(np.int8)
    if not catalogue.needs_labels(name) and (len(rows[0]) == 1 or rows[0] == rows[1]):
        with pytest.raises(FraudscoreError, match="at least two features, and rows that differ"):
            fitted(name, matrix, labels)
    else:
        assert np.isfinite(fitted(name, matrix, labels).score(matrix)).all()


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("forest", {}, "--detector must be one of stumps, svm"),
        ("knn", {"neighbors": 3}, "it takes gamma, kernel, neighbours, sample"),
        ("knn", {"neighbours": 0}, "neighbours of knn must be a whole number from 1 to 1000, not '0'"),
        ("knn", {"neighbours": 2.5}, "must be a whole number"),
        ("svm", {"gamma": "nan"}, "gamma of svm must be a number from"),
        ("kde", {"kernel": "box"}, "gaussian or laplacian"),
        ("kernel-pca", {"sample": 300_000}, "from 10 to 8000"),
        ("pca", {"components": 5}, "allows at most 4"),
        ("dictionary", {"components": 2, "nonzero": 3}, "allow 2"),
    ],
)
def test_a_wrong_setting_is_named(name, params, message):
    with pytest.raises(UsageError, match=message):
        fitted(name, *blobs(), **params)
