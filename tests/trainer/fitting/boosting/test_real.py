"""The `real` algorithm, its bins, and what all fitted stumps promise."""

import os
from itertools import islice

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from fraudscore.model.stored import to_plain
from fraudscore.trainer.fitting.boosting.binning import Binned
from fraudscore.trainer.fitting.boosting.calibration import Calibration
from fraudscore.trainer.fitting.boosting.fit import Booster, fit_stumps, raw_scores
from fraudscore.trainer.fitting.boosting.real import LONGEST_STEP, Shrinkage, real
from fraudscore.trainer.fitting.boosting.records import Examples
from fraudscore.trainer.settings import ALGORITHMS


def simulated(rows, base, seed):
    """Features, labels, and the true log-odds."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 6))
    odds = base + 2.5 * (matrix[:, 0] > 1.5) + 1.2 * matrix[:, 1] + 0.4 * matrix[:, 2] ** 2
    return matrix, rng.logistic(size=rows) < odds, odds


@pytest.mark.parametrize("seed", range(3))
def test_a_bin_counts_the_edges_that_a_value_is_above(seed):
    rng = np.random.default_rng(seed)
    columns = [
        rng.normal(size=3000),
        rng.integers(0, 4, 3000),
        rng.lognormal(size=3000) * (rng.random(3000) < 0.2),
    ]
    matrix = np.column_stack(
        [*columns, np.ones(3000), np.full(3000, np.nan), rng.uniform(-1, 1, 3000) * 1.7e308]
    )
    matrix[rng.random(matrix.shape) < 0.05] = np.nan
    binned = Binned.of(Examples(matrix, rng.random(3000) < 0.1, np.ones(3000)), rng)
    for column, edges, bins, size in zip(matrix.T, binned.edges, binned.bins, binned.sizes, strict=True):
        assert bins.tolist() == np.where(np.isnan(column), 0, 1 + edges.searchsorted(column)).tolist()
        assert bins.max() < size
    assert binned.sizes[1] == 5
    assert binned.sizes[2] > 200  # the zeros have not used up the bins


def test_each_round_is_the_best_newton_step_on_its_feature():
    matrix, fraud, _ = simulated(200, -1, seed=0)
    matrix[::9, 1] = np.nan
    base = raw = np.log(fraud.sum() / (~fraud).sum())

    def step_and_gain(rows):
        slope, curvature = (fraud - chance)[rows].sum(), (chance * (1 - chance))[rows].sum() + 2
        step = np.clip(slope / curvature, -LONGEST_STEP, LONGEST_STEP)
        return step, step * slope - step**2 * curvature / 2

    for stump in islice(real(Examples(matrix, fraud, np.ones(200)), Shrinkage(0.4, 2), seed=0), 40):
        chance, column = np.full(200, 1 / (1 + np.exp(-raw))), matrix[:, stump.feature]
        sides = [column <= stump.threshold, column > stump.threshold, np.isnan(column)]
        steps, gains = zip(*map(step_and_gain, sides), strict=True)
        best = max(step_and_gain(column <= cut)[1] + step_and_gain(column > cut)[1] for cut in column)
        assert gains[0] + gains[1] == pytest.approx(best)
        assert np.array(stump[2:4]) - base == pytest.approx(0.4 * np.array(steps[:2]))
        raw, base = raw + 0.4 * np.select(sides, steps), 0


def test_one_fraud_in_a_thousand_is_learnt_from_samples_and_calibrated():
    matrix, fraud, _ = simulated(200_000, -8.7, seed=1)
    assert 0.0007 < fraud.mean() < 0.0013
    stumps = fit_stumps(matrix, fraud, rounds=100)
    matrix, fraud, odds = simulated(400_000, -8.7, seed=2)
    scores = stumps.score(matrix)
    assert average_precision_score(fraud, scores) > 0.7 * average_precision_score(fraud, odds)
    assert scores.mean() == pytest.approx(fraud.mean(), rel=0.2)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    matrix, fraud, _ = simulated(400_000, -3, seed=3)
    fitted = []
    for threads in (1, 3):
        monkeypatch.setattr(os, "cpu_count", lambda threads=threads: threads)
        fitted.append(to_plain(fit_stumps(matrix, fraud, rounds=20)))
    assert fitted[0] == fitted[1]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_contributions_are_centred_on_clean_rows(algorithm):
    matrix, fraud, _ = simulated(1500, -2, seed=4)
    matrix[::7, 1] = np.nan
    stumps = fit_stumps(matrix, fraud, algorithm, rounds=40)
    assert stumps.contributions(matrix[~fraud]).mean(axis=0) == pytest.approx(0, abs=1e-5)
    assert stumps.contributions(matrix[fraud]).mean(axis=0)[:2].min() > 0
    assert stumps.contributions(np.full((1, 6), np.nan))[0, 0] == 0  # never missing in training


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_being_missing_can_be_the_signal(algorithm):
    fraud = np.arange(200) % 5 == 0
    matrix = np.column_stack([np.full(200, np.nan), np.where(fraud, np.nan, 1.0)])
    assert ((fit_stumps(matrix, fraud, algorithm, rounds=20).score(matrix) > 0.5) == fraud).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_one_stump_splits_a_set_of_categories(algorithm):
    codes = np.arange(600.0) % 12
    examples = Examples(codes[:, None], np.isin(codes, [1, 6, 7, 10]), np.ones(600), {0: 12})
    assert Booster(algorithm).fit(examples, rounds=1).sets == {0: (1, 6, 7, 10)}


def test_rare_categories_stay_ordinary_however_many_rounds():
    rng = np.random.default_rng(5)
    codes = rng.integers(0, 2000, 6000).astype(float)
    examples = Examples(codes[:, None], rng.random(6000) < 0.05, np.ones(6000), {0: 2000})
    assert Booster().fit(examples, rounds=200).score(codes[:, None]).max() < 0.1


def test_a_tie_of_classic_votes_is_exactly_half():
    matrix, fraud, _ = simulated(300, -1, seed=6)
    scores = fit_stumps(matrix, fraud, "classic", rounds=10).score(matrix)
    assert 0.5 in scores
    assert set(scores) <= {votes / 10 for votes in range(11)}


def test_calibration_finds_the_true_line_and_folds_into_the_stumps():
    matrix, fraud, odds = simulated(50_000, -3, seed=7)
    line = Calibration.fit((odds - 2) * 40, fraud, np.ones(len(fraud)))
    assert (line.slope, line.intercept) == pytest.approx((1 / 40, 2), rel=0.05)
    stumps = fit_stumps(matrix[:500], fraud[:500], rounds=10)
    assert line.fold_into(stumps).score(matrix) == pytest.approx(line.probability(raw_scores(stumps, matrix)))


def test_calibration_never_reverses_the_order():
    _, fraud, odds = simulated(5000, -3, seed=8)
    line = Calibration.fit(-odds, fraud, np.ones(5000))
    assert line.slope > 0
    assert line.probability(-odds).mean() == pytest.approx(fraud.mean(), rel=0.01)
