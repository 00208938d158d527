"""Transactions that end while a partition has no leader, on a Kafka that then skips its marker.

Stopping a broker is slow, so every story plays at once, through one outage.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.wire import cluster as wire
from fraudscore.stream.kafka.wire.offsets import Group, Position, committed
from fraudscore.stream.kafka.wire.transactions import CALM_SECONDS, TransactionalWriter
from fraudscore.stream.waiting import together
from tests.faults.process import wait_for
from tests.kafka import clients
from tests.kafka.cluster import Cluster
from tests.stream.kafka.wire.test_writer import batches, values

PATIENCE = clients.PATIENCE_SECONDS
# One broker holds every group's offsets, and it is the one that stops.
PROPERTIES = {"offsets.topic.replication.factor": 1, "min.insync.replicas": 1}


class Story:
    """A topic, a group and a transactional id of one name. The outage waits for every story."""

    def __init__(self, name, broker, cluster, barrier):
        self.name, self.broker, self.cluster, self._barrier = name, broker, cluster, barrier
        self.group = Group(name) if name.startswith("offsets") else None

    async def outage_turns(self):
        """The first call stops the broker, and the second starts it."""
        await self._barrier.wait()
        await self._barrier.wait()

    def writer(self):
        return TransactionalWriter(self.cluster, self.name, [self.name], self.group)

    async def started(self):
        await (writer := self.writer()).start()
        return writer

    async def commit(self, writer, value, offset=1):
        positions = {(self.name, 0): Position(offset)} if self.group else {}
        await writer.commit(batches(self.name, value), self.group, positions)

    async def end(self, writer, value, commit, pause=None, offset=1):
        """Write `value`, wait for `pause`, and then commit or abort it."""
        end = writer._end

        async def last(wanted):
            if not writer._filled:
                await end(wanted)
                return
            del writer._end
            if pause:
                await pause()
            await (end(True) if commit else writer.abort())

        writer._end = last
        await self.commit(writer, value, offset)

    async def end_in_the_outage(self, commit):
        writer = await self.started()
        await self.end(writer, b"first", commit, self.outage_turns)
        await asyncio.sleep(1)  # The markers follow the answer.
        return writer


async def successor_aborts(story):
    await story.end_in_the_outage(commit=True)
    await story.outage_turns()
    await story.end(await story.started(), b"second", commit=False, offset=2)


async def successor_commits(story):
    await story.end_in_the_outage(commit=False)
    await story.outage_turns()
    await story.commit(await story.started(), b"second", 2)


async def successor_starts_in_the_outage(story):
    await story.end_in_the_outage(commit=True)
    await asyncio.gather(story.started(), story.outage_turns())


async def successor_is_interrupted(story):
    await story.end_in_the_outage(commit=True)
    await story.outage_turns()
    writer = story.writer()
    # As a worker does it, among others that end sooner.
    starting, add = asyncio.create_task(together([writer.start(), asyncio.Event().wait()])), writer._add

    async def interrupt(*arguments):
        await add(*arguments)
        starting.cancel()
        await asyncio.sleep(0.1)

    writer._add = interrupt
    with suppress(asyncio.CancelledError):
        await starting
    assert starting.cancelled()
    await story.end(await story.started(), b"second", commit=False)


async def writer_aborts_later(story):
    writer = await story.end_in_the_outage(commit=True)
    await story.outage_turns()
    writer._leaders = replace(writer._leaders, fragile=False)
    await story.end(writer, b"second", commit=False)


async def writer_aborts_at_once(story):
    writer = await story.end_in_the_outage(commit=True)
    writer._leaders = replace(writer._leaders, seen_at=time.monotonic() + PATIENCE)
    await asyncio.gather(story.end(writer, b"second", commit=False), story.outage_turns())


async def writer_aborts_before_writing(story):
    writer = await story.end_in_the_outage(commit=True)
    await story.outage_turns()
    await writer._add([(story.name, 0)], None)
    await writer.abort()


async def writer_has_no_more_to_write(story):
    writer = await story.end_in_the_outage(commit=True)
    await asyncio.gather(writer.settle(), story.outage_turns())


async def writer_is_held_up(story):
    writer = await story.end_in_the_outage(commit=True)
    await story.outage_turns()
    await writer._await_leaders()
    add = writer._add

    async def slow(*arguments):
        del writer._add
        await asyncio.sleep(CALM_SECONDS + 0.1)
        await add(*arguments)

    writer._add = slow
    await story.end(writer, b"second", commit=False, offset=2)


async def librdkafka_aborts(story):
    producer = Producer({"bootstrap.servers": story.broker, "transactional.id": story.name, "log_level": 0})
    await asyncio.to_thread(producer.init_transactions, PATIENCE)

    def write(value):
        producer.begin_transaction()
        producer.produce(story.name, value)
        assert producer.flush(PATIENCE) == 0

    await asyncio.to_thread(write, b"first")
    await story.outage_turns()
    await asyncio.to_thread(producer.commit_transaction, PATIENCE)
    await asyncio.sleep(1)
    await story.outage_turns()
    await asyncio.to_thread(write, b"second")
    await asyncio.to_thread(producer.abort_transaction, PATIENCE)


# In those named for offsets the records keep their leader, and the group loses its own.
STORIES = {
    "records-successor-aborts": (successor_aborts, b"first"),
    "records-successor-commits": (successor_commits, b"second"),
    "records-successor-starts-in-the-outage": (successor_starts_in_the_outage, b"first"),
    "records-successor-is-interrupted": (successor_is_interrupted, b"first"),
    "records-writer-aborts-later": (writer_aborts_later, b"first"),
    "records-writer-aborts-at-once": (writer_aborts_at_once, b"first"),
    "records-writer-aborts-before-writing": (writer_aborts_before_writing, b"first"),
    "records-writer-has-no-more-to-write": (writer_has_no_more_to_write, b"first"),
    "offsets-writer-has-no-more-to-write": (writer_has_no_more_to_write, b"first"),
    "offsets-successor-aborts": (successor_aborts, b"first"),
    "offsets-writer-is-held-up": (writer_is_held_up, b"first"),
}


async def play(kafka, stopped, plots):
    barrier = asyncio.Barrier(len(plots) + 1)

    async def outage():
        for turn in kafka.stop, kafka.start:
            await barrier.wait()
            await asyncio.to_thread(turn, stopped)
            await barrier.wait()

    async def one(name, plot):
        async with wire.Cluster.open(Connection(kafka.broker).arguments()) as cluster:
            await plot(Story(name, kafka.broker, cluster, barrier))

    await asyncio.gather(outage(), *(one(name, plot) for name, plot in plots.items()))


@pytest.fixture(scope="module")
def after_the_outage(kafka_jars, tmp_path_factory):
    plots = {name: plot for name, (plot, _) in STORIES.items()} | {"control": librdkafka_aborts}
    with (
        Cluster(tmp_path_factory.mktemp("kafka"), 3, PROPERTIES) as kafka,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(wire, "PATIENCE_SECONDS", PATIENCE)
        admin = AdminClient({"bootstrap.servers": kafka.broker, "log_level": 0})
        asyncio.run(stable_offset(kafka.broker, "any"))  # The first request for offsets creates their topic.
        offsets = wait_for(lambda: admin.list_topics(timeout=PATIENCE).topics.get("__consumer_offsets"), "it")
        stopped = offsets.partitions[0].leader
        homes = {name: (stopped + name.startswith("offsets")) % 3 for name in plots}
        topics = [NewTopic(name, 1, replica_assignment=[[node]]) for name, node in homes.items()]
        for created in admin.create_topics(topics).values():
            created.result()
        asyncio.run(play(kafka, stopped, plots))
        yield kafka.broker


async def stable_offset(broker, name):
    async with wire.Cluster.open(Connection(broker).arguments()) as cluster:
        return await committed(cluster, Group(name), name, [0])


@pytest.mark.parametrize("name", STORIES)
def test_each_transaction_keeps_its_own_ending(after_the_outage, name):
    clients.produce(after_the_outage, name, [b"end"])
    assert values(after_the_outage, name, 1) == [STORIES[name][1], b"end"]
    if name.startswith("offsets"):
        assert asyncio.run(stable_offset(after_the_outage, name)) == {0: Position(1)}


def test_this_kafka_loses_a_commit_of_another_client(after_the_outage):
    """If this fails, the Kafka under test is mended, and the stories above show nothing."""
    clients.produce(after_the_outage, "control", [b"end"])
    assert values(after_the_outage, "control", 1) == [b"end"]
