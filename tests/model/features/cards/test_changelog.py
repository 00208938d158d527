import struct
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Events, Transactions, fingerprints
from fraudscore.model.features.cards import changelog, record_format
from fraudscore.model.features.cards.changelog import RECORD_BYTES, Restorer, StoredCardState
from fraudscore.model.features.cards.retention import ENTRY, UPDATE
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.features.transaction import TransactionKind
from fraudscore.model.secret import Secret, SecretError
from tests.model.features.cards.plain import (
    DAY,
    KIND,
    MONEY,
    NOTHING_KNOWN,
    PLACES,
    SHOPS,
    START,
    features_of,
    row,
)

NO_COLUMNS = TransactionKind(NOTHING_KNOWN, *PLACES, feature_set=2)


def restored(records):
    restorer = Restorer()
    restorer.feed(records)
    return restorer.finish()


def passing_cards(count, days, seed=0, latest=7 * DAY, lifetime=500):
    """Ever-new cards, a few of which come back long after, with some late and some far-future events."""
    random = np.random.default_rng(seed)
    cards = np.arange(count) // 4 + random.integers(lifetime, size=count)
    back = random.random(count) < 0.02
    cards[back] = random.integers(cards[back] + 1)
    times = START + np.arange(count) * (days * DAY // count)
    times -= random.integers(latest, size=count) * (random.random(count) < 0.1)
    times += 5000 * DAY * (random.random(count) < 0.002)
    shops = fingerprints(list(SHOPS))[random.integers(len(SHOPS), size=count)]
    amounts = random.integers(10_000, size=count) / 100
    transactions = Transactions(fingerprints(cards), times, shops, amounts, np.full((count, 2), np.nan))
    return Events(ids=range(count), transactions=transactions)


def batches(events, size):
    return (events.take(rows) for rows in np.split(np.arange(len(events)), range(size, len(events), size)))


def matrix(state, events):
    return NO_COLUMNS.matrix(events, MONEY, state.admit(events))


def compacted(log, random, thoroughness):
    """Compaction may have reached any of the deleted records."""
    gone = {key for key, value in log if value is None and random.random() < thoroughness}
    return [(key, value) for key, value in log if key not in gone]


@pytest.mark.parametrize("thoroughness", [0, 0.5, 1])
def test_restoring_equals_never_stopping(thoroughness):
    events = passing_cards(40_000, 400, latest=90 * DAY)
    random, log, state, parts = np.random.default_rng(1), [], StoredCardState(), []
    undisturbed = CardState(expire=True)
    expected = matrix(undisturbed, events)
    for batch in batches(events, 150):
        parts.append(matrix(state, batch))
        log += state.changes()
        if random.random() < 0.15:
            log = compacted(log, random, thoroughness)
            cards, state = len(state), restored([(b"checkpoint", b"?"), *log])
            assert len(state) == cards
    assert state.log.first > 0
    assert len(state) == len(undisturbed)
    assert_array_equal(np.vstack(parts), expected)


def test_expiry_changes_no_feature_within_the_lateness():
    events = passing_cards(40_000, 400)
    expiring, keeping = CardState(expire=True), CardState()
    assert_array_equal(matrix(expiring, events), matrix(keeping, events))
    assert len(expiring) < len(keeping) / 3


def test_cards_that_run_far_behind_the_stream_are_kept_while_they_arrive():
    events = passing_cards(30_000, 35)
    batch = events.transactions
    events = replace(
        events, transactions=replace(batch, times=batch.times - 200 * DAY * (batch.cards % 10 == 0))
    )
    assert_array_equal(matrix(CardState(expire=True), events), matrix(CardState(), events))


@pytest.mark.parametrize(("count", "size"), [(200_000, 2000), (50_000, 25)])
def test_memory_and_topic_level_off_under_ever_new_cards(count, size):
    state, topic, sizes = StoredCardState(), {}, []
    for batch in batches(passing_cards(count, 1000), size):
        state.admit(batch)
        for key, value in state.changes():
            if value:
                topic[key] = len(value)
            else:
                del topic[key]
        sizes.append((state.nbytes, len(topic), sum(topic.values())))
    early, late = (part.max(axis=0) for part in np.array_split(np.array(sizes), 2))
    assert (late < 1.25 * early).all()


def test_an_event_costs_its_own_bytes_and_not_its_history():
    state, written = StoredCardState(), []
    events = passing_cards(100_000, 100)
    events = replace(events, transactions=replace(events.transactions, cards=events.transactions.cards % 500))
    for batch in batches(events, 1000):
        state.admit(batch)
        written += [value for _, value in state.changes() if value]
    assert sum(map(len, written)) < 110 * len(events)
    assert len(written) == 100
    assert state.changes() == []


def test_a_large_batch_is_split_into_records_that_fit():
    state, events = StoredCardState(), passing_cards(40_000, 10)
    state.admit(events)
    records = state.changes()
    assert (
        max(len(value) for _, value in records)
        < RECORD_BYTES + 1000
        < sum(len(value) for _, value in records)
    )
    later = replace(events, ids=range(40_000, 80_000))
    assert_array_equal(matrix(restored(records), later), matrix(state, later))


def three_records():
    state, log = StoredCardState(), []
    for id in range(3):
        features_of(state, [row(id, START + id, 1.5, at=(1.0, 2.0), currency="GBP")])
        log += state.changes()
    return log


def test_an_empty_topic_gives_an_empty_state():
    assert len(restored([])) == 0


@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_record_is_an_error(lost):
    log = three_records()
    del log[lost]
    with pytest.raises(FraudscoreError, match=f"record {lost} is missing"):
        restored(log)


def test_a_newer_format_and_damaged_records_are_refused():
    (key, value), *_ = three_records()
    with pytest.raises(FraudscoreError, match="not valid card state"):
        restored([(b"cards/1", value)])
    with pytest.raises(FraudscoreError, match="upgrade"):
        restored([(key, b"\3" + value[1:])])
    for length in range(len(value)):
        with pytest.raises(FraudscoreError, match="not valid card state"):
            restored([(key, value[:length])])


def test_no_record_shows_a_card_or_a_place():
    for _, value in three_records():
        assert not any(key.tobytes() in value for key in fingerprints(["c", "a"]))


def test_another_secret_opens_nothing(monkeypatch):
    log = three_records()
    monkeypatch.setenv("FRAUDSCORE_SECRET", "that of another deployment")
    with pytest.raises(SecretError, match="sealed with another secret than the one in FRAUDSCORE_SECRET"):
        restored(log)


def format_1(key, value):
    """The same record as the first release wrote it."""
    change = record_format.decode(key, value, Secret.for_writing())
    clock, entries = change.clock, np.frombuffer(change.entries, np.uint8).reshape(-1, ENTRY.itemsize)
    counts = clock.day, clock.seen, len(clock.samples), len(change.updates) // UPDATE.itemsize
    header = struct.pack(
        f"<I5qiHHI{len(clock.samples)}i", 1, *vars(change.log).values(), *counts, *clock.samples
    )
    return header + change.updates + entries[:, :40].tobytes()


@pytest.mark.parametrize("count", [9000, 14_000, 20_000])
def test_format_1_migrates_whole_with_no_events_however_often_it_is_cut_short(count, monkeypatch):
    monkeypatch.setattr(changelog, "MIGRATION_BYTES", 50_000)
    monkeypatch.setattr(changelog, "MOST_DELETIONS", 20)
    events, random = passing_cards(count + 2000, 30), np.random.default_rng(count)
    undisturbed, log = StoredCardState(), []
    for batch in batches(events.take(np.arange(count)), 100):
        undisturbed.admit(batch)
        log += [(key, value and format_1(key, value)) for key, value in undisturbed.changes()]
    state = restored(log)
    assert state.migrating
    while state.migrating:
        log = compacted(log + state.changes(), random, 0.5)
        state = restored(log)
    assert state.changes() == []
    assert {value[0] for value in dict(log).values() if value} == {2}
    later = events.take(np.arange(count, len(events)))
    assert_array_equal(matrix(state, later), matrix(undisturbed, later))


FORMAT_1 = bytes.fromhex(
    "01000000000000000000000000000000000000003810000000000000ffffffffffffffff00000000"
    "00000000204e00000100010001000000204e0000970a2571a5e750de204e0000000001000080d354"
    "92010000000000000000204019c7633232b7e55dfae2068f0225cd650000404000008040"
)


@pytest.mark.parametrize("time", [-(2**63), -1, 2**63 - 1])
def test_an_impossible_time_is_damage(time):
    with pytest.raises(FraudscoreError, match="not valid card state"):
        restored([(b"cards/0", FORMAT_1[:-40] + struct.pack("<q", time) + FORMAT_1[-32:])])


def test_state_written_in_format_1_stays_readable():
    state = restored([(b"cards/0", FORMAT_1)])
    rows = [row(1, START, card="c9"), row(2, START + DAY, 1.0, card="c9", location="m42", at=(0.0, 0.0))]
    features = dict(zip(KIND.names, features_of(state, rows)[1], strict=True))
    expected = {
        "card_count_7d": 2,
        "cluster_0_spend_7d": 11,
        "card_visits_here_30d": 1,
        "distance_from_last": 5,
    }
    assert {name: features[name] for name in expected} == expected
