"""The benchmark's own Kafka client: it makes topics, fills them, and watches what others do with them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import wait
from contextlib import closing, contextmanager
from dataclasses import dataclass

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from tests.kafka.clients import create_topic, unique

Record = tuple[bytes, bytes]
_COORDINATOR_STARTING = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)


@dataclass(frozen=True)
class Route:
    """Where a scorer reads and writes."""

    broker: str
    input: str
    output: str
    dead_letter: str
    group: str


class Kafka:
    def __init__(self, address: str) -> None:
        self.address = address
        self._admin = AdminClient({"bootstrap.servers": address, "log_level": 2})

    @contextmanager
    def topic(self, partitions: int) -> Iterator[str]:
        """A new topic. It is deleted afterwards, with every topic whose name contains its name."""
        name = create_topic(self.address, unique("benchmark"), partitions)
        try:
            yield name
        finally:
            related = [topic for topic in self._admin.list_topics(timeout=10).topics if name in topic]
            # The listing may still show a topic that has just been deleted, so errors are not raised.
            wait(self._admin.delete_topics(related).values())

    @contextmanager
    def route(self, source: str) -> Iterator[Route]:
        """Fresh outputs and a fresh group. State topics are named after the group, so they go too."""
        partitions = len(self._partitions(source))
        with self.topic(partitions) as output, self.topic(1) as dead_letter:
            yield Route(self.address, source, output, dead_letter, group=f"{output}-group")

    def producer(self, linger_ms: int, *, idempotent: bool = False) -> Producer:
        return Producer(
            {
                "bootstrap.servers": self.address,
                "partitioner": "murmur2_random",
                "enable.idempotence": idempotent,
                "linger.ms": linger_ms,
                "log_level": 3,
                "batch.size": 256 * 1024,
                "socket.nagle.disable": True,
            }
        )

    def fill(self, topic: str, records: Iterable[Record]) -> int:
        """Write the records in order, and return how many the topic then holds."""
        producer = self.producer(linger_ms=50, idempotent=True)
        producer.list_topics(topic, timeout=10)
        for key, value in records:
            while True:
                try:
                    producer.produce(topic, value, key)
                    break
                except BufferError:
                    producer.poll(0.005)
        producer.flush()
        return self.length(topic)

    def length(self, topic: str) -> int:
        """The sum of the end offsets, which counts transaction markers as well as records."""
        return sum(part.offset for part in self._ends(topic))

    def committed(self, group: str) -> int:
        request = self._admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        try:
            return sum(max(part.offset, 0) for part in request[group].result().topic_partitions)
        except KafkaException as error:
            if error.args[0].code() in _COORDINATOR_STARTING:
                return 0
            raise

    @contextmanager
    def reader(self, topic: str, *, from_start: bool, report_ends: bool = False) -> Iterator[Consumer]:
        settings = {
            "bootstrap.servers": self.address,
            "group.id": f"{topic}-reader",
            "enable.auto.commit": False,
            "enable.partition.eof": report_ends,
            "isolation.level": "read_committed",
            "fetch.queue.backoff.ms": 5,
            "fetch.wait.max.ms": 50,
            "socket.nagle.disable": True,
        }
        with closing(Consumer(settings)) as consumer:
            consumer.assign(self._partitions(topic) if from_start else self._ends(topic))
            yield consumer

    def read(self, topic: str) -> Iterator[Message]:
        """Every committed record."""
        unfinished: set[int | None] = {part.partition for part in self._partitions(topic)}
        with self.reader(topic, from_start=True, report_ends=True) as consumer:
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    if (error := message.error()) is None:
                        yield message
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise RuntimeError(f"reading {topic}: {error}")

    def _partitions(self, topic: str) -> list[TopicPartition]:
        found = self._admin.list_topics(topic, timeout=10).topics[topic].partitions
        return [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in found]

    def _ends(self, topic: str) -> list[TopicPartition]:
        asked = self._admin.list_offsets({part: OffsetSpec.latest() for part in self._partitions(topic)})
        return [TopicPartition(topic, part.partition, end.result().offset) for part, end in asked.items()]
