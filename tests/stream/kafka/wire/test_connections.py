import asyncio

import pytest
import uvloop
from aiokafka.cluster import ClusterMetadata
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import Group, committed


def test_a_socket_that_has_just_died_gives_an_error_that_is_retried(broker):
    async def run():
        host, port = broker.split(",")[0].rsplit(":", 1)
        connection = await create_conn(host, int(port))
        connection._writer.transport.abort()
        await asyncio.sleep(0)  # The socket closes, and aiokafka has yet to notice.
        with pytest.raises(KafkaConnectionError):
            await connection.send(MetadataRequest([]))

    uvloop.run(run())


def test_a_cluster_that_lists_no_broker_at_first_is_waited_for(broker, new_topic, monkeypatch):
    topic, update = new_topic("events", 1), ClusterMetadata.update_metadata
    # aiokafka ignores an answer that lists no broker, so ignoring the first one has the same effect.
    monkeypatch.setattr(
        ClusterMetadata,
        "update_metadata",
        lambda *_: monkeypatch.setattr(ClusterMetadata, "update_metadata", update),
    )

    async def run():
        async with Cluster.open(Connection(broker).arguments()) as cluster:
            return await committed(cluster, Group(topic, -1, ""), topic, [0])

    assert asyncio.run(run()) == {}
