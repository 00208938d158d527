import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fraudscore.model.features.transaction.declarations import KNOWN_FRAUD
from fraudscore.trainer.dataset.location_history import LabelLog, Reports
from tests.model.features.cards.plain import DAY, HOUR, START

NOWHERE = np.empty(0, np.uint64)


def random_labels(seed, count=400):
    """Some rows have no label, and some have several."""
    random = np.random.default_rng(seed)
    locations = random.integers(8, size=count).astype(np.uint64)
    times = START + random.integers(120 * 4, size=count) * 6 * HOUR
    rows = random.integers(count, size=count)
    fraud = random.random(count) < locations[rows] / 9
    reports = Reports(rows, fraud, times[rows] + random.integers(20 * 4, size=count) * 6 * HOUR)
    return locations, times, random.uniform(1, 99, count), reports


def plain_figures(locations, times, amounts, reports, location, time):
    as_of, standing = time // DAY * DAY, {}
    for label in np.argsort(reports.times, kind="stable"):
        if reports.times[label] < as_of and locations[reports.rows[label]] == location:
            standing[reports.rows[label]] = reports.fraud[label], as_of - reports.times[label]
    month = {row: fraud for row, (fraud, age) in standing.items() if age <= 30 * DAY}
    week = [fraud for fraud, age in standing.values() if age <= 7 * DAY]
    clean = max((times[row] for row, fraud in month.items() if not fraud), default=None)
    run = [row for row, fraud in month.items() if fraud and times[row] > (clean or 0)]
    return [
        sum(month.values()),
        sum(month.values()) / max(len(month), 1),
        sum(week) / max(len(week), 1),
        len(run),
        amounts[run].min() if run else math.nan,
        (time - times[run].min()) / DAY if run else math.nan,
        (time - clean) / DAY if run and clean else math.nan,
    ]


def from_table(table, locations, times):
    out = np.empty((len(times), len(KNOWN_FRAUD)))
    table.fill(locations, times, out, 0)
    return out


@pytest.mark.parametrize("seed", range(3))
def test_daily_figures_equal_their_plain_statement(seed):
    locations, times, *_ = labels = random_labels(seed)
    expected = [plain_figures(*labels, *event) for event in zip(locations, times, strict=True)]
    assert_allclose(LabelLog(*labels, NOWHERE).daily(locations, times)[0], expected)


def test_training_sees_what_a_worker_would_with_that_mornings_table():
    locations, times, *_ = labels = random_labels(7)
    label_log = LabelLog(*labels, NOWHERE)
    daily, _ = label_log.daily(locations, times)
    for day in np.unique(times // DAY).tolist():
        rows = times // DAY == day
        assert_array_equal(from_table(label_log.table(day * DAY), locations[rows], times[rows]), daily[rows])


def test_a_stale_table_ages_its_runs_and_then_forgets_them():
    shop, times = np.ones(3, np.uint64), START + np.arange(3) * DAY
    reports = Reports(np.arange(3), np.array([False, True, True]), times + 7 * DAY)
    table = LabelLog(shop, times, np.array([5.0, 9.0, 7.0]), reports, NOWHERE).table(START + 10 * DAY)
    fresh, stale, forgotten = from_table(table, shop, START + np.array([10, 39, 40]) * DAY)
    assert_array_equal(fresh, [2, 2 / 3, 2 / 3, 2, 7, 9, 10])
    assert_array_equal(stale, [2, 2 / 3, 2 / 3, 2, 7, 38, 39])
    assert_array_equal(forgotten, [0, 0, 0, 0, np.nan, np.nan, np.nan])


def test_with_no_labels_nothing_is_known():
    locations, times, amounts, _ = random_labels(0)
    none = Reports(np.empty(0, np.int64), np.empty(0, bool), np.empty(0, np.int64))
    label_log = LabelLog(locations, times, amounts, none, NOWHERE)
    assert not label_log.daily(locations, times)[0][:, :4].any()
    assert not len(label_log.table(START).locations)
