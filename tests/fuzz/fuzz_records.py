"""Damaged batches, compression, headers and keys: each record still gets a verdict or a dead letter."""

import json
import random
from contextlib import suppress

import numpy as np
import pytest
from aiokafka.errors import CorruptRecordException

from fraudscore.model import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.state import CardState
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.avro.framing import framed_values
from fraudscore.stream.kafka.records import compression
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.records.headers import (
    decode_headers,
    encode_headers,
    read_varint,
    select_headers,
)
from fraudscore.stream.kafka.records.layout import HEADER
from fraudscore.stream.kafka.records.reading import RecordReader
from fraudscore.stream.scoring.outbox import Outbox
from fraudscore.stream.scoring.placement import Placement
from fraudscore.stream.scoring.step import Step
from tests.stream.kafka.records.examples import batch_of, signed
from tests.stream.worker.running import card_model, transactions

PIECES = [
    b"\0",
    b"\1",
    b"\2",
    b"\x7f",
    b"\x80",
    b"\xff",
    b"\xfe\xff\xff\xff\x0f",
    b"\xff" * 9 + b"\1",
    b"\xfe" * 11,
]
HEADERS = [("traceparent", b"00-1"), ("__value_schema_id", b"\1" * 17), ("__key_schema_id", None), ("", b"")]
KEYS = [b"c0", b"\0\0\0\0\7\4c0", b"\4c0", None]
ROWS = [
    (key, json.dumps(event).encode(), HEADERS[:count])
    for count, key, event in zip(range(4), KEYS, transactions(4, cards=1), strict=True)
]


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(compression, "MAX_BATCH_BYTES", 1 << 16)


def damaged(chance, data, start=0):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at, piece = chance.randint(start, len(data)), chance.choice([*PIECES, chance.randbytes(1)])
        data[at : at + chance.choice([len(piece), len(piece), 0, 9])] = piece
    return data


def sealed(batch):
    """With the length and checksum that its producer would have given it."""
    batch[8:12] = (len(batch) - 12).to_bytes(4)
    return signed(batch)


def check_bounds(records):
    for column in records.keys, records.values, records.headers:
        assert np.all((column.starts >= 0) & (column.starts + column.sizes <= len(column.data)))


@pytest.mark.parametrize("codec", range(5))
def test_each_record_of_a_damaged_batch_gets_a_verdict_or_a_dead_letter(codec):
    chance, good = random.Random(codec), batch_of(ROWS, codec=codec)
    reader, bases = RecordReader(), range(0, 4 * (300 if codec else 3000), 4)
    step, state, answered, verdicts = (
        Step(Scorer(card_model()), Codec(), None, Placement(1)),
        CardState(),
        0,
        0,
    )
    for base in bases:
        batch = base.to_bytes(8) + sealed(damaged(chance, good, HEADER.size))[8:]
        if reader.add(0, batch, base) == base:  # It takes no more after a batch that can't be decompressed.
            answered, verdicts = np.add((answered, verdicts), answer(step, state, reader))
            reader = RecordReader()
            assert reader.add(0, batch, base) == base + 4
    answered, verdicts = np.add((answered, verdicts), answer(step, state, reader))
    assert answered == 4 * len(bases) and 0 < verdicts < answered


def answer(step, state, reader):
    """How many records reach the two output topics, and how many are verdicts."""
    records = reader.finish()
    check_bounds(records)
    assert np.all(np.diff(records.offsets) > 0)
    bodies = framed_values(records, headers=True).bodies
    assert np.all(bodies.starts + bodies.sizes <= len(bodies.data))
    outbox = Outbox(BatchBuilder("out", 3, compacted=True), BatchBuilder("dead", 3, compacted=True))
    step.publish("in", records, step.score(records, state), outbox)
    counts = {"out": 0, "dead": 0}
    for batch in outbox.take():
        reader = RecordReader()
        reader.add(0, batch.encode(), 0)
        written = reader.finish()
        # What a broker checks, or the worker would write the batch again for ever.
        assert written.keys.sizes.min() >= 0 and written.values.sizes.min() >= 0
        assert all(len(decode_headers(each)) == read_varint(each, 0)[0] for each in written.headers.filled())
        counts[batch.topic] += len(written)
    return counts["out"] + counts["dead"], counts["out"]


def test_a_damaged_batch_header_is_refused_or_stays_within_the_buffer():
    chance, good, read = random.Random(1), batch_of(ROWS), 0
    for _ in range(1000):
        batch = damaged(chance, good[: HEADER.size], 8)[: HEADER.size] + good[HEADER.size :]
        reader = RecordReader()
        with suppress(CorruptRecordException, FraudscoreError):
            reader.add(0, signed(batch) + good, chance.randrange(3), chance.choice([2, 100]))
            check_bounds(reader.finish())
            read += 1
    assert 100 < read < 1000


def test_the_kernel_and_the_decoder_keep_the_same_headers():
    chance = random.Random(1)
    encoded = [bytes(damaged(chance, encode_headers(HEADERS))) for _ in range(5000)]
    kept = select_headers(Blobs.of(encoded), (), keep=False).filled()
    assert list(map(decode_headers, kept)) == list(map(decode_headers, encoded))
