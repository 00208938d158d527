"""Sending events through a topic of the group's own, split by card, when the input is keyed otherwise."""

from collections.abc import Mapping

import msgspec
import numpy as np

from fraudscore.model.arrays import Bools, Ints, Keys
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Cause, Events, Problem
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.partitioners import java_partitions

# The format, whether the event is live, then its partition, offset, timestamp, key, value and headers.
FORMAT = 1
_ENVELOPE = msgspec.msgpack.Decoder(tuple[int, bool, int, int, int, bytes | None, bytes | None, bytes])
_TOO_LARGE = Problem(Cause.TOO_LARGE, "it would pass the max.message.bytes of the topic that regroups events")


def homes(cards: Keys, partitions: int) -> Ints:
    """Each card's partition. Its fingerprint would give the card away, so records are written with no key."""
    keys = Blobs(cards.astype(">u8").tobytes(), np.arange(len(cards)) * 8, np.full(len(cards), 8))
    return java_partitions(keys, partitions)


def forward(records: Records, events: Events, live: Bools, builder: BatchBuilder) -> dict[int, Problem]:
    """Add the good events to `builder`, and return the problems of the live ones among the rest."""
    assert events.transactions is not None
    numbers = live, records.partitions, records.offsets, records.timestamps
    columns = [column.tolist() for column in (*numbers, records.keys, records.values, records.headers)]
    values = Blobs.of([msgspec.msgpack.encode((FORMAT, *row)) for row in zip(*columns, strict=True)])
    fits = builder.fits(values)
    problems = dict.fromkeys(np.flatnonzero(~fits).tolist(), _TOO_LARGE) | events.problems
    rows = np.delete(np.arange(len(records)), list(problems))
    partitions = homes(events.transactions.cards[rows], builder.partitions)
    builder.add_to(partitions, Blobs.of([None]).take(np.zeros_like(rows)), values.take(rows))
    return {row: problem for row, problem in problems.items() if live[row]}


def unwrap(topic: str, records: Records) -> tuple[Records, Bools]:
    """The input's own records, and which of them are live."""
    try:
        rows = [_ENVELOPE.decode(value or b"") for value in records.values.tolist()]
    except msgspec.MsgspecError:
        rows = []
    if {row[0] for row in rows} != {FORMAT}:
        raise FraudscoreError(f"topic {topic} holds a record that no worker of this release wrote")
    _, live, partitions, offsets, timestamps, keys, values, headers = zip(*rows, strict=True)
    numbers = np.array([partitions, offsets, timestamps], np.int64)
    original = Records(
        numbers[0], numbers[1], numbers[2], Blobs.of(keys), Blobs.of(values), Blobs.of(headers)
    )
    return original, np.array(live)


def live_rows(records: Records, live_from: Mapping[int, int]) -> Bools:
    firsts = np.zeros(int(records.partitions.max()) + 1, np.int64)
    for partition in range(len(firsts)):
        firsts[partition] = live_from.get(partition, 0)
    return records.offsets >= firsts[records.partitions]
