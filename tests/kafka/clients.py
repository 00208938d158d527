"""Writing and reading topics through librdkafka, which shares no code with the product's client."""

import asyncio
import time
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import LATEST, list_offsets

PATIENCE_SECONDS = 60


def unique(prefix="test"):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def create_topic(broker, topic, partitions=1, config=None):
    """Returns once every partition's leader answers, which may be some time after it is listed.

    Until then a producer's first batch can be refused and its second taken, idempotent or not
    (KAFKA-15591), and a card's events would lie out of order.
    """

    async def create(connection):
        count = await topics.ensure(connection, topic, partitions, config)
        async with Cluster.open(connection.arguments()) as cluster:
            await list_offsets(cluster, topic, range(count), LATEST)

    asyncio.run(create(Connection(broker)))
    return topic


def delete_topics(broker, prefix):
    """Delete every topic whose name holds `prefix`, which takes in those that a command derived from it."""
    admin = AdminClient({"bootstrap.servers": broker})
    names = [name for name in admin.list_topics(timeout=PATIENCE_SECONDS).topics if prefix in name]
    for deleted in admin.delete_topics(names).values() if names else ():
        deleted.result()


def remake_topic(broker, topic, partitions, config=None):
    """Delete the topic, and at once make another of its name."""
    admin = AdminClient({"bootstrap.servers": broker})
    admin.delete_topics([topic])[topic].result()
    admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result()
    create_topic(broker, topic, partitions)


def delete_group(broker, group):
    """Do what a week with no worker would. A killed member must time out first."""
    admin, deadline = AdminClient({"bootstrap.servers": broker}), time.monotonic() + PATIENCE_SECONDS
    while error := admin.delete_consumer_groups([group])[group].exception():
        assert time.monotonic() < deadline, error
        time.sleep(0.5)


def remove_before(broker, topic, offset, partitions=None):
    """Do what retention would, in the given partitions or all."""
    admin = AdminClient({"bootstrap.servers": broker})
    partitions = partitions or admin.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic].partitions
    for removed in admin.delete_records(
        [TopicPartition(topic, each, offset) for each in partitions]
    ).values():
        removed.result()


def produce(broker, topic, records, config=None, abort=False):
    """Each record is a value, a (key, value) pair, or a dict of arguments for `Producer.produce`.

    Keys are placed as the Java client would, unless `config` names another partitioner. With `abort`, or a
    transactional id in `config`, the records are one transaction.
    """
    settings = {"bootstrap.servers": broker, "partitioner": "murmur2_random", "enable.idempotence": True}
    settings |= {"transactional.id": unique()} if abort else {}
    settings |= {"log_level": 3, **(config or {})}
    producer, failures = Producer(settings), []
    producer.list_topics(topic, timeout=PATIENCE_SECONDS)
    if "transactional.id" in settings:
        producer.init_transactions(PATIENCE_SECONDS)
        producer.begin_transaction()
    for count, record in enumerate(records, 1):
        producer.produce(
            topic, on_delivery=lambda error, _: error and failures.append(error), **_fields(record)
        )
        if count % 50_000 == 0:
            producer.flush(PATIENCE_SECONDS)
    assert producer.flush(PATIENCE_SECONDS) == 0 and not failures, failures[:1]
    if "transactional.id" in settings:
        (producer.abort_transaction if abort else producer.commit_transaction)(PATIENCE_SECONDS)


def _fields(record):
    if isinstance(record, tuple):
        return {"key": record[0], "value": record[1]}
    return record if isinstance(record, dict) else {"value": record}


def read_committed(broker, topic, at_least=0, timeout=PATIENCE_SECONDS):
    """The topic's committed messages, from its start to its end. Waits for `at_least` of them, or fails."""
    settings = {"bootstrap.servers": broker, "group.id": unique(), "isolation.level": "read_committed"}
    settings |= {"enable.partition.eof": True, "enable.auto.commit": False, "fetch.wait.max.ms": 50}
    consumer = Consumer(settings)
    deadline = time.monotonic() + timeout
    try:
        while not (partitions := consumer.list_topics(topic, timeout=timeout).topics[topic].partitions):
            assert time.monotonic() < deadline, f"the topic {topic} doesn't exist"
            time.sleep(0.1)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
        messages, ended = [], set()
        while len(messages) < at_least or len(ended) < len(partitions):
            assert time.monotonic() < deadline, f"{topic} holds {len(messages)} messages, not {at_least}"
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    messages.append(message)
                    ended.discard(message.partition())
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
                else:
                    raise KafkaException(message.error())
        return messages
    finally:
        consumer.close()


def committed_offsets(broker, group, topic):
    """The group's offset on each partition where it has one."""
    consumer = Consumer({"bootstrap.servers": broker, "group.id": group, "enable.auto.commit": False})
    try:
        partitions = consumer.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic].partitions
        found = consumer.committed([TopicPartition(topic, number) for number in partitions], PATIENCE_SECONDS)
        return {each.partition: each.offset for each in found if each.offset >= 0}
    finally:
        consumer.close()
