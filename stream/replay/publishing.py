"""A replay's verdicts in a topic. They are marked, and committed with its progress so that it can resume."""

import asyncio
import logging
from contextlib import aclosing
from dataclasses import replace

import msgspec

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import Offsets, Range, describe_oldest, resolve
from fraudscore.stream.kafka.records.building import RecordBatch
from fraudscore.stream.kafka.records.headers import NO_HEADERS, encode_headers, select_headers
from fraudscore.stream.kafka.sending import builder_for, commit
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import Group, Position, committed
from fraudscore.stream.kafka.wire.receipts import Receipt, UnrecordedError
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.scoring.outbox import Outbox

log = logging.getLogger(__name__)

MARK = "fraudscore-replay"
BACKLOG_BYTES = 16 << 20  # Of input scored during one commit.


class _Note(msgspec.Struct, frozen=True):
    """The metadata of a replay's offsets."""

    topic_id: str | None = None
    receipt: Receipt | None = None


class Publisher:
    """`name` is the same for each run of one replay. It names the group, the transactions and the mark."""

    def __init__(self, cluster: Cluster, name: str, span: Range, outbox: Outbox, topics: list[str]) -> None:
        self.outbox = outbox
        self._group = Group(f"{MARK}-{name}")
        self._writer = TransactionalWriter(cluster, self._group.name, topics, self._group)
        self._cluster, self._topic, self._outputs = cluster, span.topic, topics
        self._topic_id: str | None = None
        self._positions = dict(span.starts)
        self._committing: asyncio.Task[None] | None = None
        self._waiting_bytes = 0

    @classmethod
    async def open(
        cls,
        connection: Connection,
        cluster: Cluster,
        name: str,
        span: Range,
        output: str,
        dead_letter: str | None,
    ) -> tuple[Publisher, Range]:
        """Also gives what is left of `span` after earlier runs."""
        if len({span.topic, output, dead_letter}) < 3:
            raise UsageError("--input, --output and --dead-letter must be different topics")
        verdicts = await builder_for(connection, output, len(span.ends))
        letters = await builder_for(connection, dead_letter, len(span.ends)) if dead_letter else None
        topics = [topic for topic in (output, dead_letter) if topic]
        self = cls(cluster, name, span, Outbox(verdicts, letters, [(MARK, name.encode())]), topics)
        await self._resume(name, span)
        return self, replace(span, starts={p: min(at, span.ends[p]) for p, at in self._positions.items()})

    async def _resume(self, name: str, span: Range) -> None:
        # Starting fences an earlier run and settles its last transaction, so it comes before any reading.
        await self._writer.start()
        self._topic_id = await self._cluster.topic_id(span.topic)
        stored = await committed(self._cluster, self._group, span.topic, span.ends)
        note = msgspec.json.decode((stored and stored[min(stored)].metadata) or "{}", type=_Note)
        try:
            lost = await self._writer.lost(note.receipt, self._outputs)
        except UnrecordedError as error:
            raise FraudscoreError(f"{error}. Replay to a new topic") from None
        begun = [await _holds_ours(self._cluster, topic, name) for topic in self._outputs]
        # Otherwise stored progress, if there is any, was for an output that has been deleted.
        if lost or any(begun):
            if not stored or note.topic_id not in (None, self._topic_id):
                raise FraudscoreError(
                    f"the topic {self._outputs[0]} holds this replay's verdicts, but Kafka no longer has its "
                    f"progress: that has expired, or {span.topic} was made anew. Replay to a new topic"
                )
            if cut := {p: span.oldest[p] for p, at in stored.items() if at.offset < span.oldest[p]}:
                gone = describe_oldest(span.topic, cut)
                log.warning("warning: retention has removed events since the last run stopped: %s", gone)
            self._positions |= {p: max(at.offset, span.starts[p]) for p, at in stored.items()}
        await self._commit(lost)  # Even with nothing lost, so that a receipt precedes this run's verdicts.
        await self._writer.settle()

    async def advance(self, moved: Offsets, input_bytes: int) -> None:
        """Note that the outbox is complete up to `moved`. Scoring goes on while it is committed."""
        self._positions |= moved
        self._waiting_bytes += input_bytes
        if (
            self._committing is None
            or self._committing.done()
            or self._waiting_bytes > BACKLOG_BYTES * self._writer.share
        ):
            await self._begin_commit()

    async def finish(self) -> None:
        await self._begin_commit()
        await self.settle()
        await self._writer.settle()
        await self._cluster.identify(self._topic, *self._outputs)

    async def _begin_commit(self) -> None:
        await self.settle()
        self._committing = self._commit(self.outbox.take())
        self._waiting_bytes = 0

    def _commit(self, batches: list[RecordBatch]) -> asyncio.Task[None]:
        note = msgspec.json.encode(_Note(self._topic_id, self._writer.receipt())).decode()
        positions = {
            (self._topic, partition): Position(at, note) for partition, at in self._positions.items()
        }
        return asyncio.create_task(commit(self._writer, batches, self._group, positions))

    async def settle(self) -> None:
        """Wait for the commit under way. An interruption lets it end, so that its work is kept."""
        if self._committing:
            await asyncio.shield(self._committing)


async def _holds_ours(cluster: Cluster, topic: str, name: str) -> bool:
    """Whether an earlier run of this replay wrote to the topic. One with unmarked records is refused."""
    ours, found = encode_headers([(MARK, name.encode())]), False
    span = await resolve(cluster, topic, settled=True)
    async with aclosing(span.read(cluster, f"checking {topic}")) as fetches:
        async for fetched in fetches:
            marks = select_headers(fetched.records.headers, (MARK.encode(),))
            if (marks.sizes == len(NO_HEADERS)).any():
                raise FraudscoreError(
                    f"the topic {topic} holds records that no replay wrote, such as live verdicts. "
                    "Replay to a topic of its own"
                )
            found = found or ours in marks.data
    return found
