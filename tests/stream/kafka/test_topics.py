import asyncio
import socket

import pytest

from fraudscore.model.errors import UsageError
from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.handshake import ConnectError
from tests.kafka.clients import produce, read_committed
from tests.kafka.cluster import Cluster


@pytest.fixture
def closed_port():
    """An address that we hold, where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_missing_topic_is_named_and_not_created(broker, new_topic):
    topic = new_topic(partitions=None)
    with pytest.raises(topics.TopicError, match=f"{topic} doesn't exist"):
        asyncio.run(topics.require(Connection(broker), topic))
    assert asyncio.run(topics.partition_count(Connection(broker), topic)) is None


def test_an_existing_topic_keeps_its_partitions_and_settings(broker, new_topic):
    topic = new_topic(partitions=3, config={"cleanup.policy": "compact"})
    assert asyncio.run(topics.ensure(Connection(broker), topic, 5)) == 3
    assert asyncio.run(topics.settings(Connection(broker), topic))["cleanup.policy"] == "compact"


def test_the_brokers_own_settings_are_followed(kafka_jars, tmp_path, closed_port):
    properties = {"default.replication.factor": 2}
    cluster = Cluster(tmp_path, properties=properties, listeners={"ASTRAY": "PLAINTEXT"})
    properties["advertised.listeners"] = f"PLAINTEXT://{cluster.broker},ASTRAY://{closed_port}"
    with cluster:
        # One node can't hold two replicas, so this refusal shows that the default was asked for.
        with pytest.raises(topics.TopicError, match="replication factor of 2"):
            asyncio.run(topics.ensure(Connection(cluster.broker), "events", 1))
        with pytest.raises(ConnectError, match=f"advertised.listeners.*{closed_port}"):
            asyncio.run(topics.require(Connection(cluster.address(listener="ASTRAY")), "events"))


def test_an_unreachable_broker_is_named(closed_port):
    with pytest.raises(ConnectError, match=f"{closed_port}: connection refused"):
        asyncio.run(topics.require(Connection(closed_port), "events"))


def test_one_live_address_is_enough(broker, new_topic, closed_port):
    assert asyncio.run(topics.require(Connection(f"{closed_port}, {broker}"), new_topic())) == 1


def test_a_silent_server_is_given_up_on(monkeypatch):
    monkeypatch.setattr("fraudscore.stream.kafka.handshake.CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ConnectError, match="no answer"):
        asyncio.run(topics.require(Connection(f"127.0.0.1:{silent.getsockname()[1]}"), "events"))


@pytest.mark.parametrize("address", ["", "a:b", "a:99999", "a:1,", "a..b:1", "https://me:secret@a:1"])
def test_a_malformed_address_is_refused_unquoted(address):
    with pytest.raises(UsageError, match="HOST:PORT") as refusal:
        Connection(address)
    assert "secret" not in str(refusal.value)


def test_a_malformed_topic_name_is_refused(broker):
    with pytest.raises(UsageError, match="can't be a topic's name"):
        asyncio.run(topics.ensure(Connection(broker), "two words"))


def test_aborted_records_are_not_read(broker, new_topic):
    topic = new_topic()
    produce(broker, topic, [b"aborted"], abort=True)
    produce(broker, topic, [(b"key", b"kept")])
    assert [message.value() for message in read_committed(broker, topic, 1)] == [b"kept"]
