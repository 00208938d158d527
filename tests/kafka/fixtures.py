"""Real brokers for tests. With FRAUDSCORE_REQUIRE_KAFKA=1, a test that would skip for want of one fails."""

import os
from contextlib import ExitStack, closing

import pytest

from tests.kafka import clients, jars
from tests.kafka.cluster import Cluster


def unavailable(reason):
    if os.environ.get("FRAUDSCORE_REQUIRE_KAFKA") == "1":
        pytest.fail(f"FRAUDSCORE_REQUIRE_KAFKA is set, but {reason}", pytrace=False)
    pytest.skip(reason)


def docker_runs():
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as engine:
            return engine.ping()
    except docker.errors.DockerException, OSError:
        return False


@pytest.fixture(scope="session")
def kafka_jars():
    """For tests that start their own broker, or run Kafka's console tools."""
    try:
        return jars.fetch()
    except jars.Unavailable as error:
        unavailable(f"this test needs Apache Kafka's jars: {error}")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The address of a real broker that all tests share, and none may stop."""
    choice = os.environ.get("FRAUDSCORE_TEST_BROKER")
    if choice and choice != "jars":
        yield choice
    elif not choice and docker_runs():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer().with_kraft()
        container.with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
        # By default the log of transactions wants three brokers.
        for setting in "REPLICATION_FACTOR", "MIN_ISR", "NUM_PARTITIONS":
            container.with_env(f"KAFKA_TRANSACTION_STATE_LOG_{setting}", "1")
        with container:
            yield container.get_bootstrap_server()
    else:
        try:
            jars.fetch()
        except jars.Unavailable as error:
            unavailable(
                f"there is no Kafka: FRAUDSCORE_TEST_BROKER names none, Docker isn't in use, and {error}"
            )
        with Cluster(tmp_path_factory.mktemp("kafka")) as cluster:
            yield cluster.broker


@pytest.fixture
def start_cluster(kafka_jars, tmp_path_factory):
    """Starts a `Cluster` of the test's own, with the given arguments, and ends it afterwards."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Cluster(tmp_path_factory.mktemp("kafka"), **options))


@pytest.fixture
def new_topic(broker):
    """Makes topics on the shared broker, and deletes them afterwards. `partitions=None` gives only a name."""
    prefix = clients.unique()

    def make(label="events", partitions=1, config=None):
        topic = f"{prefix}-{clients.unique(label)}"
        return topic if partitions is None else clients.create_topic(broker, topic, partitions, config)

    yield make
    clients.delete_topics(broker, prefix)
