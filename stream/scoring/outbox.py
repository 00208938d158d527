"""Verdicts and dead letters as records, waiting to be written."""

from collections.abc import Mapping, Sequence

import numpy as np

from fraudscore.model.arrays import Bools, Ints
from fraudscore.model.events.batch import Cause, Problem
from fraudscore.stream.kafka.avro.framing import KEY_HEADER
from fraudscore.stream.kafka.records.building import BatchBuilder, RecordBatch
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.headers import (
    NO_HEADERS,
    Header,
    encode_headers,
    join_headers,
    numbered_header,
    select_headers,
)
from fraudscore.stream.kafka.records.layout import UNREAD

# Prefixes for W3C Trace Context, Zipkin, Jaeger, Datadog, AWS X-Ray, Google Cloud, Elastic and SkyWalking.
TRACE_HEADERS = (
    b"traceparent", b"tracestate", b"baggage", b"b3", b"x-b3-", b"uber-trace-id", b"uberctx-", b"x-datadog-",
    b"x-amzn-trace-id", b"x-cloud-trace-context", b"elasticapmtraceparent", b"sw8",
)  # fmt: skip
OWN_HEADERS = (b"fraudscore-",)
KEYLESS = "fraudscore-keyless"  # Marks a record whose key was made up, because its topic is compacted.
_REASON_CHARACTERS = 300
_KEYLESS = encode_headers([(KEYLESS, b"true")])
_TRUNCATED = encode_headers([("fraudscore-truncated", b"true")])
# If a topic can't take a verdict this small, the fault is the topic's: the write fails, and the offset holds.
_ORDINARY_BYTES = 2048
_VERDICT_TOO_LARGE = Problem(Cause.TOO_LARGE, "its verdict would pass the output topic's max.message.bytes")


class Outbox:
    """`marks` are headers that every record gets. Without a builder for them, dead letters are dropped."""

    def __init__(
        self, verdicts: BatchBuilder, dead_letters: BatchBuilder | None, marks: Sequence[Header] = ()
    ) -> None:
        self._verdicts = verdicts
        self._dead_letters = dead_letters
        self._marks = list(marks)
        self._encoded_marks = encode_headers(marks)

    def add_verdicts(self, topic: str, records: Records, rows: Ints, values: Blobs) -> dict[int, Problem]:
        """Add the verdicts of `rows`. Returns the rows whose verdict the topic could never take."""
        scored = records if len(rows) == len(records) else records.take(rows)
        marks = Blobs.repeat(self._encoded_marks, len(rows))
        headers = select_headers(scored.headers, (*TRACE_HEADERS, KEY_HEADER), extra=marks)
        keys, headers = _keyed(self._verdicts, topic, scored, scored.keys, headers)
        columns = keys, values, headers
        fits = self._verdicts.fits(*columns, at_least=_ORDINARY_BYTES)
        if fits.all():
            self._verdicts.add(*columns, spread=scored.partitions)
            return {}
        kept = np.flatnonzero(fits)
        keys, values, headers = (column.take(kept) for column in columns)
        self._verdicts.add(keys, values, headers, spread=scored.partitions[kept])
        return dict.fromkeys(rows[~fits].tolist(), _VERDICT_TOO_LARGE)

    def add_dead_letters(self, topic: str, records: Records, problems: Mapping[int, Problem]) -> None:
        if not problems or self._dead_letters is None:
            return
        rows = sorted(problems)
        bad = records.take(np.array(rows, np.int64))
        causes = self._causes(topic, bad, [problems[row] for row in rows])
        letters, values = self._dead_letters, bad.values
        headers = select_headers(bad.headers, OWN_HEADERS, keep=False, extra=causes)
        keys, headers = _keyed(letters, topic, bad, bad.keys, headers)
        whole = letters.fits(keys, values, headers) & (values.sizes != UNREAD)
        if not whole.all():
            truncated = join_headers(causes, Blobs.repeat(_TRUNCATED, len(rows)))
            values = values.only(whole)
            short_keys = bad.keys.only(letters.fits(bad.keys, values, truncated))
            short_keys, truncated = _keyed(letters, topic, bad, short_keys, truncated)
            keys, headers = _either(whole, keys, short_keys), _either(whole, headers, truncated)
        if letters.compacted:  # There a null value would ask for the letter to be deleted.
            values = Blobs(values.data, values.starts, np.maximum(values.sizes, 0))
        letters.add(keys, values, headers, spread=bad.partitions)

    def take(self) -> list[RecordBatch]:
        return self._verdicts.take() + (self._dead_letters.take() if self._dead_letters else [])

    def _causes(self, topic: str, bad: Records, problems: Sequence[Problem]) -> Blobs:
        """Our headers for each dead letter. Few differ in more than the offset, so the rest is shared."""
        kinds: dict[tuple[Problem, int], int] = {}
        pairs = zip(problems, bad.partitions.tolist(), strict=True)
        chosen = np.array([kinds.setdefault(pair, len(kinds)) for pair in pairs])
        shared = Blobs.of([encode_headers(self._cause(topic, *pair)) for pair in kinds])
        return join_headers(shared.take(chosen), numbered_header("fraudscore-offset", bad.offsets))

    def _cause(self, topic: str, problem: Problem, partition: int) -> list[Header]:
        return [
            *self._marks,
            ("fraudscore-reason", str(problem)[:_REASON_CHARACTERS].encode(errors="replace")),
            ("fraudscore-topic", topic.encode()),
            ("fraudscore-partition", b"%d" % partition),
        ]


def original_keys(letters: Records) -> Blobs:
    """The keys that the dead letters' events had."""
    return letters.keys.only(select_headers(letters.headers, (KEYLESS.encode(),)).sizes == len(NO_HEADERS))


def _keyed(to: BatchBuilder, topic: str, events: Records, keys: Blobs, headers: Blobs) -> tuple[Blobs, Blobs]:
    """On a compacted topic, an event's place stands in for a missing key. So none replaces another."""
    if not to.compacted or (present := keys.sizes >= 0).all():
        return keys, headers
    places = zip(events.partitions.tolist(), events.offsets.tolist(), strict=True)
    made = Blobs.of([f"{topic}/{partition}/{offset}".encode() for partition, offset in places])
    marks = Blobs.of([_KEYLESS, NO_HEADERS]).take(present.astype(np.int64))
    return _either(present, keys, made), join_headers(headers, marks)


def _either(first: Bools, these: Blobs, others: Blobs) -> Blobs:
    return Blobs.joined([these, others]).take(np.arange(len(first)) + np.where(first, 0, len(first)))
