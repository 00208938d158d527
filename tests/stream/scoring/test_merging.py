"""Partitions are released in order of time, wherever a fetch happens to end."""

import json

import numpy as np
import pytest

from fraudscore.model import Scorer
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.wire.fetcher import Fetched
from fraudscore.stream.scoring.merging import TimeMerge
from tests.stream.worker.running import card_model

SCORER = Scorer(card_model())
BAD, FAR_AHEAD = None, 4_000_000_000


def released(merge, partition, times, behind):
    """The times of the events that this fetch lets go."""
    events = [{"id": 1, "card": 1, "time": time, "location": "m0", "amount": 1} for time in times]
    values, zeros = Blobs.of([json.dumps(event).encode() for event in events]), np.zeros(len(times), np.int64)
    records = Records(zeros + partition, zeros, zeros, values, values, values)
    merge.add(records, SCORER.decode(values))
    found = merge.release(Fetched("in", records, {}, frozenset(behind))).records
    return [json.loads(value)["time"] for value in found.values.tolist()]


@pytest.mark.parametrize("tail", [[], [BAD], [BAD] * 99, [FAR_AHEAD], [FAR_AHEAD, BAD]])
def test_an_odd_event_at_the_end_of_a_fetch_lets_no_partition_run_ahead(tail):
    merge = TimeMerge()
    times = released(merge, 0, [*range(1, 1000, 2), *tail], behind={0, 1})
    times += released(merge, 1, range(2, 2001, 2), behind={0})
    assert times
    times += released(merge, 0, range(1001, 2000, 2), behind=())
    assert [time for time in times if time not in tail] == list(range(1, 2001))
    assert len(times) == 2000 + len(tail)


@pytest.mark.parametrize("first", [range(5000), [BAD] * 5000, [1, FAR_AHEAD, *[BAD] * 5000]])
def test_some_partition_can_always_be_fetched(first):
    merge = TimeMerge()
    released(merge, 0, first, behind={0, 1})
    released(merge, 1, range(3000), behind={0, 1})
    assert merge.full() != {0, 1}
