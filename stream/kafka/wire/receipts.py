"""What really became of a producer's last transactions, as the topics themselves show it.

Where a broker skips a marker, a later abort can take committed records with it (see transactions.py). So each
transaction stores a receipt beside its offsets. The receipt that survived says which batches should count,
and the markers that follow those batches say which do.
"""

import logging
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

import msgspec

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.records import layout
from fraudscore.stream.kafka.records.building import RecordBatch
from fraudscore.stream.kafka.records.compression import decompress
from fraudscore.stream.kafka.wire.cluster import BrokerError, Cluster, check
from fraudscore.stream.kafka.wire.fetcher import FETCH_BYTES
from fraudscore.stream.kafka.wire.offsets import LATEST, list_offsets
from fraudscore.stream.kafka.wire.topic_requests import Fetch

log = logging.getLogger(__name__)

_NOT_AUTHORIZED, _UNFINISHED = 29, 51
_ENDING = 8  # The byte of a marker's record that is 1 for a commit, and 0 for an abort.


class Receipt(msgspec.Struct, frozen=True, array_like=True):
    """This producer's batches are committed up to the timestamp `until_ms`, and no later one is."""

    producer: int
    epoch: int
    since_ms: int  # Earlier transactions are known to have all their markers.
    until_ms: int


class UnrecordedError(FraudscoreError):
    """Records were published, but the offsets that were committed with them were not."""

    def __init__(self, topic: str, count: int) -> None:
        super().__init__(
            f"a broker's outage split a transaction (KAFKA-20734): it published {count:,} records to topic "
            f"{topic}, but dropped the note of how far they go"
        )


async def lost_batches(
    cluster: Cluster, receipt: Receipt, topics: Iterable[str], progressed: Callable[[], None]
) -> list[RecordBatch]:
    """Those that were committed and yet count as aborted, ready to be written again."""
    lost: list[RecordBatch] = []
    for topic in topics:
        partitions, unrecorded = range(await cluster.partition_count(topic)), 0
        starts = await list_offsets(cluster, topic, partitions, receipt.since_ms, stable=False)
        ends = await list_offsets(cluster, topic, partitions, LATEST, stable=False)
        try:
            for partition in partitions:
                batches = _batches(cluster, topic, partition, starts[partition], ends[partition], progressed)
                async for batch, due, published in _fates(topic, partition, receipt, batches):
                    if due and not published:
                        lost.append(batch)
                    elif published and not due:
                        unrecorded += batch.count
        except BrokerError as error:
            if error.code != _NOT_AUTHORIZED:
                raise
            log.warning("can't check the last transaction in topic %s: this user may not read it", topic)
        if unrecorded:
            raise UnrecordedError(topic, unrecorded)
    if lost:
        log.warning(
            "a broker's outage dropped %d committed records (KAFKA-20734), which are now written again",
            sum(batch.count for batch in lost),
        )
    return lost


async def _fates(
    topic: str, partition: int, receipt: Receipt, batches: AsyncIterator[memoryview]
) -> AsyncIterator[tuple[RecordBatch, bool, bool]]:
    """The producer's batches, each with whether it should have been published, and whether it was."""
    undecided: list[tuple[RecordBatch, bool]] = []
    async for data in batches:
        *_, flags, _, stamp, _, producer, epoch, _, count = layout.HEADER.unpack_from(data)
        if producer != receipt.producer or not count:
            continue
        body, codec = data[layout.HEADER.size :], flags & layout.CODEC
        if flags & layout.CONTROL:
            for batch, due in undecided:
                yield batch, due, bool(body[_ENDING])
            undecided.clear()
        # A broker that both compresses a batch and dates it leaves nothing of our timestamp.
        elif epoch == receipt.epoch and not (codec and flags & layout.LOG_APPEND_TIME):
            records = decompress(codec, body) if codec else bytes(body)
            assert records is not None
            undecided.append(
                (RecordBatch(topic, partition, count, [memoryview(records)]), stamp <= receipt.until_ms)
            )
    if undecided:
        raise BrokerError(f"check the last transaction in topic {topic}", _UNFINISHED)


async def _batches(
    cluster: Cluster, topic: str, partition: int, offset: int, end: int, progressed: Callable[[], None]
) -> AsyncIterator[memoryview]:
    """Every batch from `offset` to `end`, aborted ones and markers included."""

    async def fetch() -> Any:
        wanted = [(partition, offset, FETCH_BYTES)]
        request = Fetch(topic, await cluster.topic_id(topic), wanted, 0, FETCH_BYTES, committed_only=False)
        response = await cluster.send(cluster.require_leader(topic, partition), request, topic)
        answers = [answer for _, partitions in response.topics for answer in partitions]
        check(f"read topic {topic}", response.error_code, *(answer[1] for answer in answers))
        return b"".join(answer[-1] or b"" for answer in answers)

    while offset < end:
        data = memoryview(await cluster.retry(fetch))
        while len(data) >= layout.HEADER.size:
            base, length, _, _, _, _, last, *_ = layout.HEADER.unpack_from(data)
            if (size := layout.LENGTH_END + length) > len(data):
                break
            yield data[:size]
            data, offset = data[size:], base + last + 1
        progressed()
