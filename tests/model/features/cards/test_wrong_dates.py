"""Wrong dates cost no real history, and no unbounded memory."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fraudscore.model.events.batch import Events, Transactions, fingerprints
from fraudscore.model.features.cards.changelog import StoredCardState
from fraudscore.model.features.cards.retention import MOST_KEPT
from fraudscore.model.features.cards.state import CardState
from tests.model.features.cards.plain import DAY, HOUR, START
from tests.model.features.cards.test_changelog import batches, matrix, passing_cards, restored

MINUTE = 60_000
YEAR = 365 * DAY
# From each event's place in the run, how far its date is from the truth.
RUNS = {
    "stuck decades ahead": lambda steps: 36 * YEAR + 0 * steps,
    "decades ahead, by the minute": lambda steps: 36 * YEAR + steps * MINUTE,
    "decades ahead, by the hour": lambda steps: 36 * YEAR + steps * HOUR,
    "decades ahead, by the day": lambda steps: 36 * YEAR + steps * DAY,
    "next year, by the hour": lambda steps: YEAR + steps * HOUR,
    "two months ahead": lambda steps: 60 * DAY + steps * MINUTE,
    "three weeks ahead": lambda steps: 21 * DAY + steps * MINUTE,
    "decades back, by the hour": lambda steps: -40 * YEAR + steps * HOUR,
    "scattered": lambda steps: YEAR + steps * 7919 % 36_500 * DAY,
    "a new decade now and then": lambda steps: (1 + steps // 4500) * 10 * YEAR + steps * HOUR,
}


def payments(cards, times, first_id=0):
    count = len(times)
    amounts, nowhere = 1.0 + np.arange(count) % 97, np.full((count, 2), np.nan)
    transactions = Transactions(fingerprints(cards), times, fingerprints(["a"] * count), amounts, nowhere)
    return Events(ids=range(first_id, first_id + count), transactions=transactions)


def real(count, cards):
    """90 days of payments, in three parts."""
    events = payments(np.arange(count) % cards, START + np.arange(count) * (90 * DAY // count))
    return [events.take(rows) for rows in np.split(np.arange(count), [count * 8 // 10, count * 9 // 10])]


def run_after(events, name, length, cards):
    steps = np.arange(length)
    return payments(steps % cards, events.transactions.times[-1] + RUNS[name](steps), 10**6)


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize(
    ("count", "cards", "length", "struck"),
    [(100, 1, 3, 1), (100, 1, 300, 1), (100, 1, 9000, 1), (1500, 1, 3000, 1), (20_000, 300, 45_000, 20)],
)
def test_two_runs_of_wrong_dates_change_no_real_event(name, count, cards, length, struck):
    before, *later = real(count, cards)
    clean, state, log = CardState(), StoredCardState(), []
    clean.admit(before)
    state.admit(before)
    for events in later:
        state.admit(run_after(before, name, length, struck))
        log += state.changes()
        state, before = restored(log), events
        assert_array_equal(matrix(state, events), matrix(clean, events))
    assert state.store.table["count"].max() < MOST_KEPT


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_itself_scored_alike_in_any_batches(name):
    before = real(5000, 3)[0]
    run, whole, cut = run_after(before, name, 9000, 2), CardState(), CardState(expire=True)
    whole.admit(before)
    cut.admit(before)
    assert_array_equal(np.vstack([matrix(cut, batch) for batch in batches(run, 700)]), matrix(whole, run))


def shifted(events, by):
    batch = events.transactions
    return replace(events, transactions=replace(batch, times=batch.times + by))


STEPS = np.arange(300_000)
STREAMS = {
    "the first date is far ahead": np.where(STEPS < 1, 36 * YEAR, 0),
    "the first dates are far back": np.where(STEPS < 9000, -40 * YEAR, 0),
    "an outage now and then": STEPS // 30_000 * 20 * DAY,
    "a jump in every block": STEPS // 4000 * YEAR,
    "scattered for good": STEPS * 7919 % 365_000 * DAY,
    "a run now and then": np.where(STEPS % 40_000 > 34_000, STEPS // 40_000 * YEAR + 9 * YEAR, 0),
}


@pytest.mark.parametrize("name", STREAMS)
def test_ever_new_cards_level_off(name):
    state, sizes = CardState(expire=True), []
    for batch in batches(shifted(passing_cards(len(STEPS), 1000), STREAMS[name]), 5000):
        state.admit(batch)
        sizes.append(len(state))
    early, late = map(max, np.array_split(sizes, 2))
    assert late < 1.5 * early


@pytest.mark.parametrize("stray", [-40 * YEAR, 36 * YEAR])
def test_a_card_goes_on_forgetting_after_a_wrong_date(stray):
    steps, state = np.arange(100_000), CardState()
    state.admit(payments(steps % 100, START + steps * (DAY // 100) + np.where(steps % 9001 == 50, stray, 0)))
    assert state.store.table["count"].max() < 120
