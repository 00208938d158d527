import dataclasses
import re
from itertools import pairwise

import numpy as np
import pytest
from iso4217 import Currency
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

from fraudscore.model import threads
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.money import Money
from fraudscore.model.features.cards.history import currency_tag
from fraudscore.model.features.cards.state import CardState, whole_history
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.transaction import TransactionKind
from fraudscore.model.stored import from_plain, to_plain
from tests.model.features.cards.plain import (
    DAY,
    HOUR,
    KIND,
    MONEY,
    NOTHING_KNOWN,
    PLACES,
    START,
    events_of,
    features_of,
    plain_features,
    random_stream,
    row,
)


def last(rows, kind=KIND):
    return dict(zip(kind.names, features_of(CardState(), rows, kind)[-1], strict=True))


@pytest.mark.parametrize(("count", "cards", "days"), [(600, 12, 200), (400, 3, 60), (330, 1, 10)])
def test_features_equal_their_plain_statement(count, cards, days):
    rows = random_stream(count, count, cards, days)
    assert_allclose(features_of(CardState(), rows), plain_features(rows), rtol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_any_batching_gives_the_same_features_however_late_events_are(seed):
    rows = random_stream(seed, 9000, 3**seed * 2, 200, latest=90 * DAY)
    cuts = [0, *np.sort(np.random.default_rng(seed).integers(len(rows), size=10 + 150 * seed)), len(rows)]
    state = CardState()
    parts = [features_of(state, rows[start:stop]) for start, stop in pairwise(cuts)]
    assert_array_equal(np.vstack(parts), features_of(CardState(), rows))


@pytest.mark.parametrize("cards", [1, 5, 100])
def test_training_sees_what_a_worker_does(cards):
    rows = sorted(random_stream(cards, 13_000, cards, 200), key=lambda event: event["time"])
    events = events_of(rows)
    trained = KIND.matrix(events, MONEY, whole_history(events))[events.good]
    assert_array_equal(trained, features_of(CardState(expire=True), rows))


def test_threads_change_no_feature(monkeypatch):
    rows = random_stream(6, 500, 5, 40)
    alone = features_of(CardState(), rows)
    monkeypatch.setattr(threads, "SHARE_ROWS", 37)
    assert_array_equal(features_of(CardState(), rows), alone)


def test_other_cards_do_not_matter():
    rows = [event for event in random_stream(1, 2000, 20, 100) if not event["bad"]]
    mine = [event["card"] == "c3" for event in rows]
    alone = [event for event in rows if event["card"] == "c3"]
    assert_array_equal(features_of(CardState(), rows)[mine], features_of(CardState(), alone))


def test_it_does_not_matter_where_warming_began():
    rows = [event for event in random_stream(2, 3000, 10, 150) if not event["bad"]]
    assert_array_equal(features_of(CardState(), rows)[-500:], features_of(CardState(), rows[1200:])[-500:])


def test_sums_are_exact():
    rows = [row(0, START, 0.1), row(1, START, 1e9), row(2, START, -1e9), row(3, START, 0.2)]
    assert last(rows)["cluster_0_spend_7d"] == 0.3


def test_a_repeat_has_the_features_of_the_first_and_is_counted_once():
    rows = [row(1, START), row(7, START + HOUR), row(8, START + HOUR), row("7", START + HOUR)]
    matrix = features_of(CardState(), rows)
    assert_array_equal(matrix[3], matrix[1])
    assert last([*rows, row(9, START + DAY)])["card_count_7d"] == 4
    assert last([*rows, row(7, START + 9 * DAY), row(9, START + 9 * DAY)])["card_count_30d"] == 5


def test_distances_are_on_a_sphere_and_an_unseen_location_joins_the_nearest_cluster():
    places = Locations(
        ("paris", "suva", "apia"), np.array([[48.8566, 2.3522], [-18, 179], [-18, -172]]), True
    )
    kind = TransactionKind(NOTHING_KNOWN, places, np.arange(3))
    rows = [
        row(0, START, location="paris"),
        row(1, START + 2 * HOUR, location="london", at=(51.5074, -0.1278)),
    ]
    assert last(rows, kind)["km_from_last"] == pytest.approx(343.6, abs=0.1)
    assert last(rows, kind)["km_per_hour"] == pytest.approx(171.8, abs=0.1)
    assert last([row(0, START, location="new", at=(-18, -179.5))], kind)["cluster_1_spend_7d"] == 10


def test_one_state_serves_models_with_other_clusters_and_rates():
    state = CardState()
    features_of(state, [row(0, START, 8.0, currency="GBP"), row(1, START, 640.0, currency="JPY")])
    other = replace(KIND, clusters=np.array([1, 0, 0, 0]))
    matrix = features_of(state, [row(2, START, 1.0)], other, Money("EUR", {"GBP": 2.0}))
    # The yen have no rate now, so they are left out, and not added as they stand.
    assert matrix[0, other.names.index("cluster_1_spend_7d")] == 17


def test_no_two_currencies_share_a_tag():
    codes = {currency.code for currency in Currency}
    assert len(set(map(currency_tag, codes))) == len(codes)


def test_a_kind_with_fewer_features_gives_those_the_same_values():
    kind, rows = TransactionKind(NOTHING_KNOWN), random_stream(3, 100, 3, 20)
    shared = [KIND.position[name] for name in kind.names]
    assert_array_equal(features_of(CardState(), rows, kind), features_of(CardState(), rows)[:, shared])
    assert not any("cluster" in name or "distance" in name or "previous" in name for name in kind.names)


def test_the_local_hour_is_that_of_the_cards_latest_longitude():
    places = Locations(("tokyo", "denver"), np.array([[35.7, 139.7], [39.7, -105.0]]), True)
    kind = TransactionKind(NOTHING_KNOWN, places, np.arange(2), feature_set=2)
    stops = ["online", "tokyo", "online", "denver", "online"]
    rows = [row(id, START + id * HOUR, location=stop) for id, stop in enumerate(stops)]
    hours = features_of(CardState(), rows, kind)[:, kind.position["hour_local"]]
    assert_array_equal(hours, [np.nan, 10, 11, 20, 21])


def test_a_times_own_offset_comes_before_the_longitude():
    places = Locations(("tokyo",), np.array([[35.7, 139.7]]), True)
    events = events_of([row(id, START + 3 * HOUR // 4, location="tokyo") for id in range(3)], ())
    batch = dataclasses.replace(events.transactions, utc_offsets=np.array([330, -480, np.nan]))
    events = dataclasses.replace(events, transactions=batch)
    for where, last in ((places, np.arange(1)), 9), (PLACES, np.nan), ((), np.nan):
        kind = TransactionKind(NOTHING_KNOWN, *where, feature_set=2, zoned=True)
        matrix = kind.matrix(events, MONEY, whole_history(events))
        assert_array_equal(matrix[:, kind.position["hour_local"]], [6, 16, last])


def test_a_promoted_model_finds_the_categories_that_were_stored_and_misses_the_others():
    state, trade = CardState(), {"trade": KIND.medians["trade"]}
    earlier = replace(KIND, columns=Columns(categories={"trade": ("fuel", "rare", "food")}), medians=trade)
    features_of(state, [row(0, START, trade="food", channel="web")], earlier)
    [line] = features_of(state, [row(1, START + HOUR, trade="food", channel="web")])
    assert line[KIND.position["card_share_same_trade"]] == 1
    assert np.isnan(line[KIND.position["card_share_same_channel"]])


def test_no_name_is_used_twice_and_a_columns_name_stays_text():
    categories = {"card_{x}": ("a",), "{x}": ("a",)}
    columns = Columns(("previous_amount",), categories)
    kind = replace(KIND, columns=columns, medians=dict.fromkeys(categories, np.ones(1)))
    assert len(set(kind.names)) == len(kind.names)
    assert {"previous_amount", "computed_previous_amount"} <= set(kind.names)
    said = kind.features[kind.position["amount_over_{x}_median"]].say(10.0, 371.5)
    assert said == "Amount 371.50 is 10 times the usual for this {x}"


def test_every_value_has_a_sentence_of_its_own():
    matrix = features_of(CardState(), random_stream(5, 100, 3, 20))
    for feature, column in zip(KIND.features, matrix.T.tolist(), strict=True):
        for value in column if feature.name not in KIND.columns.names else ():
            assert not re.search(r"[{}_]|COLUMN|\bnan\b|\binf\b", feature.say(value, 1.0))


def test_a_kind_survives_storing():
    rows = random_stream(4, 100, 3, 20)
    again = from_plain(to_plain(KIND), TransactionKind)
    assert_array_equal(features_of(CardState(), rows, again), features_of(CardState(), rows))
