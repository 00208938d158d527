"""Writing to topics from commands that end: send, replay and redrive."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from fraudscore.model.errors import FraudscoreError
from fraudscore.model.progress import Progress
from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.records.building import DEFAULT_MAX_BYTES, BatchBuilder, RecordBatch
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import Group, Positions
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.kafka.wire.writer import Writer

log = logging.getLogger(__name__)

OVERSIZE_SHOWN = 10
ABORT_SECONDS = 5

Keyed = tuple[Sequence[bytes | None], Sequence[bytes | None]]


async def builder_for(connection: Connection, topic: str, partitions: int | None = None) -> BatchBuilder:
    """A builder that fits the topic, which is created with `partitions` if it is missing."""
    count = await topics.ensure(connection, topic, partitions)
    found = await topics.settings(connection, topic)
    limit = int(found.get("max.message.bytes", DEFAULT_MAX_BYTES))
    return BatchBuilder(topic, count, limit, "compact" in found.get("cleanup.policy", ""))


async def commit(
    writer: TransactionalWriter, batches: Sequence[RecordBatch], group: Group, positions: Positions
) -> None:
    """If it fails or is interrupted, abort: an open transaction holds up the topic's readers."""
    try:
        await writer.commit(batches, group, positions)
    except FraudscoreError, asyncio.CancelledError:
        with suppress(FraudscoreError, TimeoutError):
            await asyncio.wait_for(writer.abort(), ABORT_SECONDS)
        raise


@dataclass
class Sent:
    events: int = 0
    too_large: int = 0


async def send(
    connection: Connection, topic: str, events: Iterable[Keyed], partitions: int | None = None
) -> Sent:
    """Write batches of keys and values once each, and in order for each key."""
    remaining = iter(events)
    # Data that can't be read at all fails here, before a topic is made for it.
    first = list(islice(remaining, 1))
    builder, sent = await builder_for(connection, topic, partitions), Sent()
    built = _build(builder, chain(first, remaining), sent)
    async with Cluster.open(connection.arguments()) as cluster:
        writer = Writer(cluster)
        await writer.start()
        progress = Progress(f"sending to {topic}")

        async def write(batches: list[RecordBatch]) -> None:
            await writer.write(batches)
            progress.advance(sum(batch.count for batch in batches))

        writing = asyncio.create_task(write([]))
        try:
            # The next events are read while the broker takes these.
            while (batches := await asyncio.to_thread(next, built, None)) is not None:
                await asyncio.shield(writing)
                writing = asyncio.create_task(write(batches))
            await asyncio.shield(writing)
        except FraudscoreError as error:
            raise FraudscoreError(f"{error}. {await _count_sent(writing, progress)}") from None
        except asyncio.CancelledError:
            log.warning("interrupted. %s", await _count_sent(writing, progress))
            raise
    sent.events = progress.done
    return sent


async def _count_sent(writing: asyncio.Task[None], progress: Progress) -> str:
    """The count is exact if the write under way gets its answer."""
    try:
        await asyncio.wait_for(writing, ABORT_SECONDS)
    except FraudscoreError, TimeoutError:
        return f"At least the first {progress.done:,} events were sent"
    return f"The first {progress.done:,} events were sent"


def _build(builder: BatchBuilder, events: Iterable[Keyed], sent: Sent) -> Iterator[list[RecordBatch]]:
    done = 0
    for number, pair in enumerate(events):
        keys, values = map(Blobs.of, pair)
        fits = builder.fits(keys, values)
        for row in np.flatnonzero(~fits).tolist():
            sent.too_large += 1
            if sent.too_large <= OVERSIZE_SHOWN:
                log.warning("event %d is larger than the topic's max.message.bytes", done + row + 1)
        rows = np.flatnonzero(fits)
        builder.add(keys.take(rows), values.take(rows), spread=number)
        done += len(keys)
        yield builder.take()
