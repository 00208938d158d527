"""librdkafka's in-memory Kafka cluster, on loopback, for the demo.

It speaks the protocol, but keeps only a few megabytes for each partition and fences no producer. It is no
evidence of speed or of delivery guarantees.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

PATIENCE_SECONDS = 10


@contextmanager
def embedded_broker(*topics: str) -> Iterator[str]:
    """Run a broker that has `topics`, and give its address."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        # This broker creates a topic when a producer first asks about it.
        for topic in topics:
            owner.list_topics(topic, timeout=PATIENCE_SECONDS)
        (node,) = owner.list_topics(timeout=PATIENCE_SECONDS).brokers.values()
        yield f"{node.host}:{node.port}"
    finally:
        owner.close()
