"""The writer's guarantees, on a real broker."""

import asyncio

import pytest

from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.wire.cluster import BrokerError, Cluster
from fraudscore.stream.kafka.wire.offsets import Group, Position
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.kafka.wire.writer import SEQUENCES
from fraudscore.stream.worker import state
from tests.kafka import clients


def batches(topic, *values):
    builder = BatchBuilder(topic, 1)
    builder.add(Blobs.of([None] * len(values)), Blobs.of(values))
    return builder.take()


def with_writer(broker, topic, steps, group=None):
    async def run():
        async with Cluster.open(Connection(broker).arguments()) as cluster:
            writer = TransactionalWriter(cluster, clients.unique(), [topic], group)
            await writer.start()
            await steps(writer)

    asyncio.run(run())


def values(broker, topic, count):
    return [message.value() for message in clients.read_committed(broker, topic, count)]


@pytest.mark.parametrize("left", [3, 4], ids=["between batches", "within a batch"])
def test_sequence_numbers_wrap(broker, new_topic, left):
    topic = new_topic()

    async def steps(writer):
        # A broker accepts any first number from a producer that it hasn't seen.
        writer.sequences[topic, 0] = SEQUENCES - left
        for letter in b"a", b"b", b"c":
            await writer.commit(batches(topic, letter, letter, letter), Group(""), {})
        assert writer.sequences[topic, 0] == 9 - left

    with_writer(broker, topic, steps)
    assert b"".join(values(broker, topic, 9)) == b"aaabbbccc"


def test_a_member_that_the_group_does_not_know_commits_nothing(broker, new_topic):
    topic, group = new_topic(), clients.unique()

    async def steps(writer):
        await writer.commit(batches(topic, b"first"), Group(group), {(topic, 0): Position(1)})
        with pytest.raises(BrokerError, match="could not commit the offsets"):
            await writer.commit(batches(topic, b"stale"), Group(group, 4, "gone"), {(topic, 0): Position(2)})
        await writer.start()
        await writer.commit(batches(topic, b"last"), Group(group), {})

    with_writer(broker, topic, steps, Group(group))
    assert values(broker, topic, 2) == [b"first", b"last"]
    assert clients.committed_offsets(broker, group, topic) == {0: 1}


def test_restoring_says_when_an_open_transaction_blocks_it(broker, new_topic, monkeypatch):
    monkeypatch.setattr(state, "BLOCKED_SECONDS", 0.5)
    topic = new_topic()

    async def steps(writer):
        await writer.begin([(topic, 0)], None)
        await writer.write(batches(topic, b"undecided"))
        with pytest.raises(BrokerError, match=f"card state from topic {topic}: a transaction stays open"):
            await state.restore(writer._cluster, topic, [0], lambda: None)

    with_writer(broker, topic, steps)
