from itertools import pairwise

import numpy as np
import pytest

from fraudscore.model.events.money import Money
from fraudscore.model.features.entities.keys import ABSENT, entity_keys
from fraudscore.model.features.entities.state import ERA, EntityState
from fraudscore.model.features.entities.windows import CARDS, COUNT, WEEK_COUNT
from tests.model.features.entities.plain import (
    DAY,
    HOUR,
    START,
    Payment,
    events_of,
    plain_features,
    random_payments,
    read,
)


def observed(payments):
    state = EntityState()
    state.observe(events_of(payments))
    return state


def batches(rng, payments):
    cuts = sorted({0, len(payments), *rng.integers(len(payments), size=12).tolist()})
    return [payments[start:stop] for start, stop in pairwise(cuts)]


@pytest.mark.parametrize("seed", range(25))
def test_features_are_as_stated_whatever_the_order_batches_and_copies(seed):
    rng = np.random.default_rng(seed)
    payments = random_payments(rng, 250, START if seed % 2 else 80 * ERA - 2 * DAY)
    expected = plain_features(payments)
    in_order, got = EntityState(), []
    for batch in batches(rng, payments):
        assert in_order.observe(events_of(batch)) == 0
        got.append(read(in_order, batch))
    np.testing.assert_allclose(np.concatenate(got), expected, rtol=1e-12)

    shuffled = EntityState()
    for batch in batches(rng, [payments[at % len(payments)] for at in rng.permutation(len(payments) + 60)]):
        shuffled.observe(events_of(batch))
        read(shuffled, batch)
    np.testing.assert_array_equal(read(shuffled, payments[::-1])[::-1], np.concatenate(got))


def test_one_state_serves_models_with_different_rates():
    payments = random_payments(np.random.default_rng(1), 100)
    state = observed(payments)
    for money in Money("EUR", {"GBP": 2.0}), Money("GBP", {"EUR": 0.5}):
        np.testing.assert_allclose(read(state, payments, money), plain_features(payments, money))


def test_a_burst_is_visible_within_two_seconds():
    burst = [Payment(card, START, f"c{card}") for card in range(50)]
    later = [Payment(50, START + 1000, "x"), Payment(51, START + 2000, "y")]
    assert read(observed(burst + later), later)[:, CARDS].tolist() == [1, 51]


def test_an_event_is_late_only_if_one_that_should_have_seen_it_was_scored():
    scored = Payment(1, START + 10_000)
    state = observed([scored])
    read(state, [scored])
    harmless = [scored, Payment(2, START + 8501, "d"), Payment(3, START, "e", "b"), Payment(4, 0, "f")]
    assert state.observe(events_of(harmless)) == 0
    missed = [Payment(5, START + 8500, "g"), Payment(6, START, "c", "other")]
    assert state.observe(events_of(missed)) == 2
    assert state.observe(events_of(missed)) == 0


@pytest.mark.parametrize("seed", range(6))
def test_forgetting_and_wrong_dates_change_nothing_for_present_events(seed):
    rng = np.random.default_rng(seed)
    payments = random_payments(rng, 200, START - 30 * DAY) + random_payments(rng, 200)
    payments = list({(each.card, each.time): each for each in payments}.values())
    wrong = [Payment(-1, time, "c0", "a0") for time in (0, START - 100 * DAY, START + 9000 * DAY)]
    state = observed(payments + wrong)
    expected = read(observed(payments), payments)
    read(state, payments + wrong)
    day = payments[-20].time // DAY
    state.forget([day])
    present = [row for row, each in enumerate(payments) if each.time >= (day - 2) * DAY]
    np.testing.assert_array_equal(read(state, payments)[present], expected[present])
    values = state.entities["ip"].values
    assert values.entries["time"][values.places()].min() >= (day - 9) * DAY


def test_ever_new_values_do_not_grow_memory():
    state, sizes = EntityState(), []
    for day in range(60):
        names = [f"{day}-{number}" for number in range(200)]
        state.observe(events_of([Payment(name, START + day * DAY, name, name) for name in names]))
        state.forget([START // DAY + day])
        sizes.append(state.nbytes)
    assert len(state) == 10 * 200
    assert sizes[-1] == sizes[20]


def test_a_hot_value_is_counted_exactly():
    payments = [Payment(number, START + number * 100, f"c{number % 20_000}") for number in range(30_000)]
    features = read(observed(payments), [Payment(-1, START + HOUR - 1, "new")])[0]
    assert features[[8 + COUNT, 8 + CARDS, WEEK_COUNT]].tolist() == [30_001, 20_001, 30_001]


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        ("Ann@Example.com", " ann@example.COM ", "anne@example.com"),
        ("2001:db8:0:1::1", "2001:0DB8:0000:0001:ffff:0:0:9", "2001:db8:0:2::1"),
        ("192.0.2.0", "::ffff:192.0.2.0", "192.0.2"),
        (411111, "411111.0", "0411111"),
        (411111.0, "411111", 411112),
        ("aB:c", "aB:c", "ab:c"),
    ],
)
def test_spellings_of_a_value_match(one, same, other):
    together = entity_keys([one, same, other]).tolist()
    assert together == [entity_keys([value])[0] for value in (one, same, other)]
    assert together[0] == together[1] != together[2]


def test_words_for_nothing_are_no_value():
    assert (entity_keys([None, "", " ", "null", "N/A", "Unknown"]) == ABSENT).all()
