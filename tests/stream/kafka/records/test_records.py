"""The kernels against aiokafka's own builder, reader and partitioner."""

import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.partitioner import DefaultPartitioner
from aiokafka.record.memory_records import MemoryRecords
from hypothesis import given
from hypothesis import strategies as st

from fraudscore.stream.kafka.records import compression, layout, reading
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.records.headers import decode_headers, encode_headers, select_headers
from fraudscore.stream.kafka.records.layout import UNREAD
from fraudscore.stream.kafka.records.partitioners import java_partitions
from fraudscore.stream.kafka.records.reading import RecordReader
from tests.stream.kafka.records.examples import batch_of, signed

blobs = st.none() | st.binary(max_size=9) | st.binary(min_size=60, max_size=300)
headers = st.lists(st.tuples(st.sampled_from(["", "trace", "TraceParent", "tra", "é"]), blobs), max_size=3)
rows = st.lists(st.tuples(blobs, blobs, headers), min_size=1, max_size=12)


def read(data, start=0, **options):
    reader = RecordReader()
    position = reader.add(3, data, start, **options)
    return reader.finish(), position


def contents(records):
    pairs = map(decode_headers, records.headers.tolist())
    return list(zip(records.keys.tolist(), records.values.tolist(), pairs, strict=True))


@given(rows, rows, st.integers(0, 4), st.integers(0, 12), st.integers(0, 40))
def test_reads_what_aiokafka_builds(first, second, codec, start, cut):
    data = batch_of(first, 0, codec) + batch_of(second, len(first), codec) + batch_of(first, 99)[: cut + 25]
    records, position = read(data, start)
    assert contents(records) == (first + second)[start:]
    assert records.offsets.tolist() == list(range(start, len(first + second)))
    times = [5000 - 70 * delta for part in (first, second) for delta in range(len(part))]
    assert records.timestamps.tolist() == times[start:]
    assert position == max(start, len(first + second))


@given(st.lists(rows, min_size=1, max_size=3), st.integers(1, 5), st.integers(1700, 4000))
def test_aiokafka_reads_what_is_built(parts, count, limit):
    builder, expected = BatchBuilder("t", count, limit), {}
    for part in parts:
        keys, values, pairs = zip(*part, strict=True)
        builder.add(Blobs.of(keys), Blobs.of(values), Blobs.of([encode_headers(p) for p in pairs]), spread=7)
        for row in part:
            everywhere = list(range(count))
            partition = 7 % count if row[0] is None else DefaultPartitioner()(row[0], everywhere, everywhere)
            expected.setdefault(partition, []).append(row)
    found = {}
    for batch in builder.take():
        data = batch.encode()
        assert len(data) <= limit
        parsed = MemoryRecords(data).next_batch()
        assert parsed.validate_crc()
        records = list(parsed)
        assert [record.offset for record in records] == list(range(batch.count))
        found.setdefault(batch.partition, []).extend((r.key, r.value, r.headers) for r in records)
    assert found == expected
    assert builder.take() == []


@given(st.lists(st.binary(max_size=40), max_size=20), st.integers(1, 1000))
def test_partitions_are_the_java_clients(keys, count):
    everywhere = list(range(count))
    expected = [DefaultPartitioner()(key, everywhere, everywhere) for key in keys]
    assert java_partitions(Blobs.of(keys), count).tolist() == expected


@given(st.lists(st.tuples(headers, headers), max_size=6), st.booleans())
def test_headers_are_selected_by_prefix(pairs, keep):
    own, extra = (Blobs.of([encode_headers(pair[side]) for pair in pairs]) for side in (0, 1))
    selected = select_headers(own, (b"trace", b"b3"), keep=keep, extra=extra)
    expected = [[h for h in a if h[0].lower().startswith("trace") == keep] + b for a, b in pairs]
    assert [decode_headers(row) for row in selected.tolist()] == expected


def test_aborted_records_and_markers_are_passed_over():
    def event(base, producer):
        return batch_of([(None, b"%d" % base, [])], base, producer=producer)

    abort = batch_of([(b"\0\0\0\0", b"", [])], 3, producer=7, flags=layout.CONTROL)
    data = event(0, 7) + event(1, 8) + event(2, 7) + abort + event(4, 7) + event(5, 8)
    records, position = read(data, aborted=[(7, 0)], end=5)
    assert (records.values.tolist(), position) == ([b"1", b"4"], 5)


@pytest.mark.parametrize("codec", [1, 2, 3, 4])
def test_decompression_is_bounded(codec, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BATCH_BYTES", 1 << 20)
    fits, too_large = ([(b"k", bytes(size), []), (b"k", b"v", [])] for size in (1_000_000, 1_100_000))
    records, position = read(batch_of(fits, 0, codec) + batch_of(too_large, 2, codec) + batch_of(fits, 4))
    assert records.values.sizes.tolist() == [1_000_000, 1, UNREAD, UNREAD]
    assert (records.offsets.tolist(), position) == ([0, 1, 2, 3], 4)
    assert contents(records)[3] == (None, None, [])


def test_a_batch_of_very_many_records_is_read_a_part_at_a_time(monkeypatch):
    monkeypatch.setattr(reading, "MAX_ROWS", 40)
    rows = [(None, b"%d" % row, []) for row in range(100)]
    data, position, parts = batch_of(rows, 5, codec=4), 0, []
    while position < 105:
        records, position = read(data, position)
        parts.append(contents(records))
    assert parts == [rows[:40], rows[40:80], rows[80:]]


def test_a_wrong_checksum_is_refused():
    with pytest.raises(CorruptRecordException):
        read(batch_of([(b"key", b"value", [])])[:-1] + b"2")


def test_a_batch_that_its_producer_damaged_is_unread_and_spares_the_next():
    row = (b"key", b"value", [])
    damaged = bytearray(batch_of([row] * 2, 1))
    damaged[layout.HEADER.size] = 126  # The first record's length.
    records, position = read(batch_of([row]) + signed(damaged) + batch_of([row], 3))
    assert records.values.sizes.tolist() == [5, UNREAD, UNREAD, 5]
    assert (records.offsets.tolist(), position) == ([0, 1, 2, 3], 4)


@pytest.mark.parametrize(
    "damage", [b"\xfe\xff\xff\xff\x0f", b"\x01\x01", b"\x02a\x7e", b"\x80", b"\xff" * 20]
)
def test_headers_are_read_as_far_as_any_damage(damage):
    assert decode_headers(b"\x04\x02a\x02b" + damage) == [("a", b"b")]


def test_lines_are_split_without_their_newlines():
    assert Blobs.lines(b"a\n\nbc\n").tolist() == [b"a", b"", b"bc"]
    assert Blobs.lines(b"").tolist() == []
