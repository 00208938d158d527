"""Verdicts and dead letters as records, waiting to be written."""

from collections.abc import Mapping, Sequence

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.events.batch import Cause, Problem
from fraudscore.stream.kafka.records.building import BatchBuilder, RecordBatch
from fraudscore.stream.kafka.records.columns import NULL, UNREAD, Blobs, Records
from fraudscore.stream.kafka.records.headers import (
    Header,
    encode_headers,
    join_headers,
    numbered_header,
    select_headers,
)

# Prefixes for W3C Trace Context, Zipkin, Jaeger, Datadog, AWS X-Ray, Google Cloud, Elastic and SkyWalking.
TRACE_HEADERS = (
    b"traceparent", b"tracestate", b"baggage", b"b3", b"x-b3-", b"uber-trace-id", b"uberctx-", b"x-datadog-",
    b"x-amzn-trace-id", b"x-cloud-trace-context", b"elasticapmtraceparent", b"sw8",
)  # fmt: skip
OWN_HEADERS = (b"fraudscore-",)
KEYLESS = "fraudscore-keyless"  # Marks a record whose key was made up, because its topic is compacted.
_REASON_CHARACTERS = 300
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

    def add_verdicts(self, records: Records, rows: Ints, values: Blobs) -> dict[int, Problem]:
        """Add the verdicts of `rows`. Returns the rows whose verdict the topic could never take."""
        scored = records if len(rows) == len(records) else records.take(rows)
        marks = Blobs.repeat(self._encoded_marks, len(rows))
        columns = scored.keys, values, select_headers(scored.headers, TRACE_HEADERS, extra=marks)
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
        keys, values = bad.keys, bad.values
        headers = select_headers(bad.headers, OWN_HEADERS, keep=False, extra=causes)
        whole = self._dead_letters.fits(keys, values, headers) & (values.sizes != UNREAD)
        if not whole.all():
            truncated = join_headers(causes, Blobs.repeat(_TRUNCATED, len(rows)))
            choices = zip(whole.tolist(), headers.tolist(), truncated.tolist(), strict=True)
            headers = Blobs.of([full if fits else short for fits, full, short in choices])
            values = Blobs(values.data, values.starts, np.where(whole, values.sizes, NULL))
            keyed = self._dead_letters.fits(keys, values, headers)
            keys = Blobs(keys.data, keys.starts, np.where(keyed, keys.sizes, NULL))
        self._dead_letters.add(keys, values, headers, spread=bad.partitions)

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
