"""Checking and creating topics. If the broker is unusable, each call says why within seconds."""

import asyncio
import logging
import re
from collections.abc import Mapping
from typing import Any

from aiokafka import errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.conn import AIOKafkaConnection
from aiokafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.handshake import REQUEST_SECONDS, ConnectError, connect

log = logging.getLogger(__name__)

NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
BROKER_DEFAULT = -1
# Only closed segments are compacted, so short ones keep a topic close to the size of its live records.
COMPACTED = frozendict({"cleanup.policy": "compact", "segment.ms": str(10 * 60_000)})
_SETTING_REFUSED = (
    errors.InvalidConfigurationError.errno,
    errors.InvalidRequestError.errno,
    errors.PolicyViolationError.errno,
)


class TopicError(FraudscoreError):
    """A topic is missing, forbidden or can't be made."""


async def partition_count(connection: Connection, topic: str) -> int | None:
    """None if there is no such topic. Asking never creates it."""
    async with connect(connection) as link:
        metadata = await _describe(link, topic)
    await _check_advertised(connection, metadata)
    return len(metadata["topics"][0]["partitions"]) or None


async def require(connection: Connection, topic: str) -> int:
    """The partition count of a topic that must exist."""
    count = await partition_count(connection, topic)
    if count is None:
        raise TopicError(f"the topic {topic} doesn't exist on {connection.broker}")
    return count


async def ensure(
    connection: Connection, topic: str, partitions: int | None = None, config: Mapping[str, str] | None = None
) -> int:
    """Create the topic unless it exists, and return the partition count that it really has.

    Replication always follows the broker's default, and so does the partition count if none is given.
    Managed clusters fix many settings, so of `config` only the cleanup policy is insisted on.
    """
    count = await partition_count(connection, topic)
    if count is not None:
        return count
    async with connect(connection) as link:
        metadata = await _describe(link, topic)
    controller = [node for node in metadata["brokers"] if node["node_id"] == metadata["controller_id"]]
    async with connect(connection, _addresses(controller)) as link:
        await _create(link, topic, partitions or BROKER_DEFAULT, config or {})
        return await _await_leaders(link, topic)


async def settings(connection: Connection, topic: str) -> dict[str, str]:
    """The topic's configuration, defaults included. Empty where the broker won't tell."""
    async with connect(connection) as link:
        try:
            answer = await link.send(DescribeConfigsRequest([(ConfigResourceType.TOPIC, topic, None)]))
        except errors.IncompatibleBrokerVersion, NotImplementedError:
            return {}
    *_, entries = answer.resources[0]
    return {name: value for name, value, *_ in entries}


async def _describe(link: AIOKafkaConnection, topic: str) -> dict[str, Any]:
    if not NAME.fullmatch(topic) or topic in (".", ".."):
        raise UsageError(
            f"{topic!r} can't be a topic's name: use up to 249 letters, digits, '.', '_' and '-'"
        )
    metadata = (await link.send(MetadataRequest([topic], allow_auto_topic_creation=False))).to_object()
    if metadata["topics"][0]["error_code"] == errors.TopicAuthorizationFailedError.errno:
        raise TopicError(f"not authorized to use the topic {topic}: this user has no ACL on it")
    return metadata


def _addresses(nodes: list[dict[str, Any]]) -> list[str]:
    return [("[{host}]:{port}" if ":" in node["host"] else "{host}:{port}").format(**node) for node in nodes]


async def _check_advertised(connection: Connection, metadata: dict[str, Any]) -> None:
    """Clients move on to the addresses that the cluster advertises, and would retry wrong ones for ever."""
    advertised = _addresses(metadata["brokers"])
    if set(advertised) & set(connection.servers):
        return
    try:
        async with connect(connection, advertised):
            pass
    except ConnectError as error:
        raise ConnectError(
            f"{connection.broker} answers, but its advertised.listeners don't work from here: {error}"
        ) from None


async def _create(link: AIOKafkaConnection, topic: str, partitions: int, config: Mapping[str, str]) -> None:
    # The admin client's NewTopic refuses to ask for the default replication.
    wanted = (topic, partitions, BROKER_DEFAULT, (), list(config.items()))
    try:
        answer = await link.send(CreateTopicsRequest([wanted], REQUEST_SECONDS * 1000, validate_only=False))
    except errors.IncompatibleBrokerVersion, NotImplementedError:
        raise TopicError(
            f"the topic {topic} doesn't exist, and this broker can't be asked to create it"
        ) from None
    _, code, message = answer.topic_errors[0]
    if code in _SETTING_REFUSED and (optional := config.keys() - {"cleanup.policy"}):
        refused = {name for name in optional if name in (message or "")} or optional
        log.info("the cluster won't take %s for the topic %s", ", ".join(sorted(refused)), topic)
        await _create(link, topic, partitions, {name: config[name] for name in config.keys() - refused})
        return
    if code == errors.TopicAuthorizationFailedError.errno:
        raise TopicError(f"the topic {topic} doesn't exist, and this user is not authorized to create it")
    if code not in (errors.NoError.errno, errors.TopicAlreadyExistsError.errno):
        raise TopicError(f"can't create the topic {topic}: {message or errors.for_code(code).__name__}")
    if code == errors.NoError.errno:
        log.info("created the topic %s", topic)


async def _await_leaders(link: AIOKafkaConnection, topic: str) -> int:
    async with asyncio.timeout(REQUEST_SECONDS):
        while True:
            partitions = (await _describe(link, topic))["topics"][0]["partitions"]
            if partitions and all(partition["leader"] >= 0 for partition in partitions):
                return len(partitions)
            await asyncio.sleep(0.05)
