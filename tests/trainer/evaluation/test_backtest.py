import json
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.evaluation.backtest import backtest
from fraudscore.trainer.evaluation.backtest_splits import Protocol
from fraudscore.trainer.metrics.daily_alerts import card_precision, value_caught
from fraudscore.trainer.settings import Settings
from tests.model.features.cards.plain import DAY

QUICK = Settings(k=8, rounds=40, depth=1)
FEBRUARY = Protocol(date(2026, 2, 1), train_days=21, delay_days=3)


@pytest.fixture(scope="module")
def folder(fraudscore, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    fraudscore("simulate", folder, "--rows", 60_000, "--no-label", "--currencies")
    return folder


@pytest.fixture(scope="module")
def history(folder):
    data, places, labels, rates = (
        folder / f"{name}.csv" for name in ("transactions", "locations", "chargebacks", "rates")
    )
    return read_history(Source(data, places, [labels], rates=rates, maturity_days=14))


def test_the_handbooks_split_beats_the_books_best_model(fraudscore, datasets):
    book = datasets / "handbook"
    split = "--train-from", "2018-07-25", "--train-days", 7, "--delay-days", 7, "--test-days", 7, "--json"
    done = fraudscore(
        "backtest", book / "transactions.parquet", "--locations", book / "terminals.csv", *split
    )
    figures = json.loads(done.stdout)
    (fold,) = figures["folds"]
    counts = [fold[name] for name in ("train_rows", "train_frauds", "test_rows", "test_frauds")]
    assert counts == [67_240, 598, 58_264, 385]
    assert figures["average_precision"] >= 0.69
    assert figures["card_precision_at_100"] >= 0.29


def test_folds_roll_forward_and_place_matters_in_the_simulation(history):
    summary = backtest(
        history, QUICK, replace(FEBRUARY, delay_days=7, folds=2, top_cards=5, without_cluster_sums=True)
    ).summary()
    periods = [(fold["train_from"], fold["test_from"], fold["test_to"]) for fold in summary["folds"]]
    assert periods == [("2026-02-01", "2026-03-01", "2026-03-07"), ("2026-02-08", "2026-03-08", "2026-03-14")]
    assert summary["roc_auc"] == pytest.approx(np.mean([fold["roc_auc"] for fold in summary["folds"]]))
    whole, without, amount = (
        figures["average_precision"]
        for figures in (summary, summary["without_cluster_sums"], summary["amount_only"])
    )
    assert whole > without > amount + 0.2
    assert summary["card_precision_at_5"] > summary["card_precision_at_100"]


def test_labels_that_arrive_after_the_test_begins_do_not_shape_the_model(history):
    (fold,) = backtest(history, QUICK, FEBRUARY).folds
    late = (history.label_times >= fold.split.test.stop * DAY) & (history.times < fold.split.test.start * DAY)
    flipped = {
        name: np.where(late, 1 - getattr(history, name), getattr(history, name))
        for name in ("labels", "outcomes")
    }
    assert late[history.times < fold.split.train.stop * DAY].any()
    (again,) = backtest(replace(history, **flipped), QUICK, FEBRUARY).folds
    assert_array_equal(again.evaluation.scores, fold.evaluation.scores)


def test_without_dates_the_last_labelled_week_is_tested_by_one_training(history):
    (fold,) = backtest(history, QUICK, Protocol()).folds
    days = [fold.facts()[name] for name in ("train_from", "train_to", "test_from", "test_to")]
    assert days == ["2026-01-01", "2026-03-03", "2026-03-11", "2026-03-17"]
    assert list(fold.rivals) == ["amount_only"]


def test_days_outside_the_labelled_rows_are_refused(history):
    with pytest.raises(
        FraudscoreError, match=r"fold 4 needs 31 days from 2026-02-22, .* 2026-01-01 to 2026-03-17"
    ):
        backtest(history, QUICK, replace(FEBRUARY, folds=10**9))


def test_the_command_prints_a_table_and_needs_no_coordinates(fraudscore, folder):
    report = folder / "report.html"
    files = (
        "--depth=1",
        "--report",
        report,
        "--labels",
        folder / "chargebacks.csv",
        "--rates",
        folder / "rates.csv",
    )
    text = fraudscore("backtest", folder / "transactions.csv", *files, "--train-from", "2026-01-20").stdout
    assert "2026-01-20  2026-01-26  2026-02-03  2026-02-09" in text
    assert "amount only" in text
    assert "amount only" in report.read_text()
    assert "without cluster sums" not in text


def test_card_precision_ranks_by_top_score_and_leaves_out_cards_already_caught():
    #        day, card, score, fraud
    rows = [(0, 1, 9, 0), (0, 1, 8, 0), (0, 1, 1, 1), (0, 2, 7, 0), (0, 3, 6, 1)]
    rows += [(1, 1, 9, 1), (1, 2, 8, 1), (1, 3, 7, 1), (2, 4, 1, 1)]
    days, cards, scores, fraud = np.array(rows).T
    assert card_precision(cards.astype(np.uint64), days * DAY, scores, fraud == 1, 2) == pytest.approx(
        (1 + 2 + 1) / 6
    )
    assert value_caught(10.0 ** np.arange(9), days * DAY, scores, fraud == 1, 2) == 101_100_000
