import logging
from contextlib import closing

import pytest
from confluent_kafka import Producer

from fraudscore.model.errors import UsageError
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import Bound, Bounds, read_values
from tests.kafka.clients import produce, read_committed, remove_before, unique

NEW_YEAR_MS = 1_767_225_600_000  # 2026-01-01T00:00:00Z
MINUTE_MS = 60_000


def read(broker, topic, since=None, until=None):
    batches = read_values(Connection(broker), topic, Bounds.parse(since, until))
    return sorted(int(value) for batch in batches for value in batch)


@pytest.fixture
def minutes(broker, new_topic):
    """The numbers below 20, one a minute, the even ones on partition 0. Partition 2 is empty."""
    topic = new_topic(partitions=3, config={"retention.ms": "-1"})
    stamped = (
        {"value": b"%d" % n, "partition": n % 2, "timestamp": NEW_YEAR_MS + n * MINUTE_MS} for n in range(20)
    )
    produce(broker, topic, stamped)
    return topic


def test_a_range_takes_in_its_start_and_leaves_out_its_end(broker, minutes):
    assert read(broker, minutes) == list(range(20))
    assert read(broker, minutes, "offset:2", "offset:4") == [4, 5, 6, 7]
    assert read(broker, minutes, "2026-01-01T00:05:00Z", "2026-01-01T01:08+01:00") == [5, 6, 7]
    assert read(broker, minutes, "2026-01-01 00:17", "offset:999") == [17, 18, 19]
    assert read(broker, minutes, "2026-06-01") == read(broker, minutes, until="1960-01-01") == []


def test_aborted_and_open_transactions_are_left_out(broker, new_topic):
    topic = new_topic()
    produce(broker, topic, [b"1"])
    produce(broker, topic, [b"2"], abort=True)
    produce(broker, topic, [b"3"])
    assert len(read_committed(broker, topic, 2)) == 2
    unfinished = Producer({"bootstrap.servers": broker, "transactional.id": unique()})
    unfinished.init_transactions()
    unfinished.begin_transaction()
    unfinished.produce(topic, b"4")
    unfinished.flush()
    assert read(broker, topic) == [1, 3]
    unfinished.abort_transaction()


def test_a_start_lost_to_retention_is_reported(broker, minutes, caplog):
    remove_before(broker, minutes, 8, [0])
    with caplog.at_level(logging.WARNING):
        assert read(broker, minutes, "offset:8") == [16, 17, 18, 19]
        assert not caplog.text
        assert read(broker, minutes, "offset:7") == [15, 16, 17, 18, 19]
    assert "begins at offset 8" in caplog.text


def test_a_reader_may_stop_early(broker, minutes):
    with closing(read_values(Connection(broker), minutes)) as batches:
        assert next(batches)


def test_a_time_with_no_zone_is_utc():
    assert Bound.parse("2026-01-01", "--since") == Bound(NEW_YEAR_MS, is_time=True)


@pytest.mark.parametrize(
    ("since", "until"), [("yesterday", None), ("offset:-1", None), ("12", None), ("offset:5", "offset:4")]
)
def test_bad_bounds_are_refused(since, until):
    with pytest.raises(UsageError, match="--since"):
        Bounds.parse(since, until)
