import numpy as np
import pytest

from fraudscore.trainer.fitting.holdout import hold_out, sample_rows


@pytest.fixture
def labels():
    return np.repeat(np.int8([0, -1, 1]), [900, 50, 50])


def test_random_folds_hold_each_labelled_row_once_and_share_the_fraud(labels):
    folds = hold_out(labels, None, 5, seed=0).folds
    assert sorted(np.concatenate([fold.held for fold in folds])) == np.flatnonzero(labels >= 0).tolist()
    for fold in folds:
        assert sorted([*fold.fitted, *fold.held]) == list(range(1000))
        assert labels[fold.held].sum() == 10


def test_with_times_nothing_held_out_is_as_old_as_anything_fitted(labels):
    times = np.random.default_rng(0).integers(0, 40, 1000)
    holdout = hold_out(labels, times, 5, seed=0)
    assert holdout.by_time
    assert len(holdout.folds) == 3
    for fold in holdout.folds:
        assert times[fold.fitted].max() < times[fold.held].min()
        assert labels[fold.held].min() == 0


@pytest.mark.parametrize("times", [np.zeros(1000, int), np.arange(1000), -np.arange(1000)])
def test_times_that_leave_a_side_without_fraud_give_way_to_random_folds(labels, times):
    assert not hold_out(labels, times, 5, seed=0).by_time


def test_too_few_frauds_give_no_holdout(labels):
    assert hold_out(labels[:959], None, 5, seed=0) is None


def test_a_sample_keeps_rare_classes_and_stands_for_all_rows(labels):
    rows, weights = sample_rows(labels, 200, seed=0)
    assert np.bincount(labels[rows] + 1).tolist() == [50, 100, 50]
    assert np.bincount(labels[rows] + 1, weights).tolist() == pytest.approx([50, 900, 50])
