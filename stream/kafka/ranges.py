"""A stretch of a topic between two times or offsets, and reading its committed records."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from fraudscore.model.errors import UsageError
from fraudscore.model.progress import Progress
from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetched, Fetcher
from fraudscore.stream.kafka.wire.offsets import EARLIEST, LATEST, list_offsets

log = logging.getLogger(__name__)

Offsets = dict[int, int]


@dataclass(frozen=True)
class Bound:
    """The same offset in every partition, or in each the first record stamped at or after a time."""

    value: int
    is_time: bool

    @classmethod
    def parse(cls, text: str, option: str) -> Bound:
        if offset := re.fullmatch(r"offset:\s*(\d{1,18})", text.strip(), re.IGNORECASE):
            return cls(int(offset[1]), is_time=False)
        try:
            time = datetime.fromisoformat(text.strip())
        except ValueError:
            raise UsageError(
                f"{option} takes an ISO time such as 2026-03-01T12:00:00Z, or offset:N, not {text!r}"
            ) from None
        seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        return cls(max(0, round(seconds * 1000)), is_time=True)


@dataclass(frozen=True)
class Bounds:
    """None stands for the topic's own start or end. `until` itself is left out."""

    since: Bound | None = None
    until: Bound | None = None

    @classmethod
    def parse(cls, since: str | None, until: str | None) -> Bounds:
        start = None if since is None else Bound.parse(since, "--since")
        end = None if until is None else Bound.parse(until, "--until")
        if start and end and start.is_time == end.is_time and start.value > end.value:
            raise UsageError("--since is later than --until")
        return cls(start, end)


WHOLE = Bounds()


@dataclass(frozen=True)
class Range:
    """For each partition: the oldest offset that it still holds, the first to read, and the end."""

    topic: str
    oldest: Offsets
    starts: Offsets
    ends: Offsets

    @property
    def size(self) -> int:
        """Offsets, which is the number of records where there are no transactions or compaction."""
        return sum(max(0, self.ends[partition] - start) for partition, start in self.starts.items())

    async def read(
        self, cluster: Cluster, task: str, arrange: Callable[[Fetcher], AsyncGenerator[Fetched]] = aiter
    ) -> AsyncGenerator[Fetched]:
        """Each partition's records come in order. Progress is logged under the name `task`."""
        progress, positions = Progress(task, self.size), dict(self.starts)
        async with aclosing(arrange(Fetcher(cluster, self.topic, self.starts, self.ends))) as fetches:
            async for fetched in fetches:
                yield fetched
                progress.advance(
                    sum(at - positions[partition] for partition, at in fetched.positions.items())
                )
                positions |= fetched.positions


@asynccontextmanager
async def open_cluster(connection: Connection, topic: str) -> AsyncIterator[Cluster]:
    """Connect, after checking that the broker lets us in and has `topic`."""
    await topics.require(connection, topic)
    async with Cluster.open(connection.arguments()) as cluster:
        yield cluster


async def resolve(cluster: Cluster, topic: str, bounds: Bounds = WHOLE, *, settled: bool = False) -> Range:
    """Fix the range as the topic stands now.

    It ends before any open transaction. With `settled` it takes those in, and reading waits for them to end.
    """
    await cluster.identify(topic)
    partitions = range(await cluster.partition_count(topic))
    oldest = await list_offsets(cluster, topic, partitions, EARLIEST)
    newest = await list_offsets(cluster, topic, partitions, LATEST, stable=not settled)

    async def locate(bound: Bound) -> Offsets:
        wanted = dict.fromkeys(partitions, bound.value)
        if bound.is_time:
            wanted = await list_offsets(cluster, topic, partitions, bound.value)
        return {p: max(oldest[p], min(wanted[p], newest[p])) for p in partitions}

    ends = await locate(bounds.until) if bounds.until else newest
    starts = await locate(bounds.since) if bounds.since else oldest
    if since := bounds.since:
        cut = [
            p for p in partitions if 0 < oldest[p] == starts[p] and (since.is_time or since.value < oldest[p])
        ]
        if cut:
            log.warning(
                "warning: retention may have removed the start of the range: %s",
                describe_oldest(topic, {p: oldest[p] for p in cut}),
            )
    return Range(topic, oldest, {p: min(starts[p], ends[p]) for p in partitions}, ends)


async def latest_values(cluster: Cluster, topic: str) -> dict[bytes | None, bytes | None]:
    """Each key's last value, once the transactions that are open now have ended."""
    found: dict[bytes | None, bytes | None] = {}
    async for fetched in (await resolve(cluster, topic, settled=True)).read(cluster, f"reading {topic}"):
        found.update(zip(fetched.records.keys.tolist(), fetched.records.values.tolist(), strict=True))
    return found


def describe_oldest(topic: str, oldest: Offsets) -> str:
    (partition, offset), *others = oldest.items()
    more = f", and {len(others)} more of its partitions are cut too" if others else ""
    return f"partition {partition} of {topic} now begins at offset {offset:,}{more}"


def read_records(connection: Connection, topic: str, bounds: Bounds = WHOLE) -> Iterator[Records]:
    """Batches of the range, for callers with no event loop. Avro comes as JSON, or null if unreadable."""

    async def read() -> AsyncGenerator[Records]:
        codec = Codec(connection.registry, topic=topic)
        async with open_cluster(connection, topic) as cluster:
            span = await resolve(cluster, topic, bounds)
            async with aclosing(span.read(cluster, f"reading {topic}")) as fetches:
                async for fetched in fetches:
                    if len(fetched.records):
                        yield await codec.readable(fetched.records)

    async def step() -> Records | None:
        return await anext(batches, None)

    batches = read()
    with asyncio.Runner() as runner:
        try:
            while (records := runner.run(step())) is not None:
                yield records
        finally:
            runner.run(batches.aclose())


def read_values(connection: Connection, topic: str, bounds: Bounds = WHOLE) -> Iterator[list[bytes | None]]:
    """As `read_records`, but only the values."""
    return (records.values.tolist() for records in read_records(connection, topic, bounds))
