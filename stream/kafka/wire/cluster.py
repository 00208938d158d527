"""Sending a request to the right broker, and trying again up to a deadline.

aiokafka's own producer retries for ever, and commits a transaction after a batch in it was refused. So this
package speaks through AIOKafkaClient, the connection pool beneath it, which is not a public interface.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

from aiokafka import errors
from aiokafka.client import AIOKafkaClient, CoordinationType
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.structs import TopicPartition

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.wire.topic_requests import TopicFacts

log = logging.getLogger(__name__)

REQUEST_TIMEOUT_MS = 10_000
PATIENCE_SECONDS = 30.0

# Codes from https://kafka.apache.org/protocol#protocol_error_codes. aiokafka doesn't know the later ones.
_NAMES = {87: "InvalidRecord", 88: "UnstableOffsetCommit", 90: "ProducerFenced", 100: "UnknownTopicId"}
_BUSY = {14, 19, 20, 51, 88}  # The same broker will soon be able to answer.
_MOVED = {3, 5, 6, 7, 9, 13, 15, 16, 56, 74, 75, 78, 100, 103}  # Another broker may be in charge now.
_FENCED = "another process, such as a second run of this command, took over, or the transaction timed out"
_ADVICE = {
    10: "a batch passes the topic's max.message.bytes",
    19: "the topic has fewer replicas in sync than its min.insync.replicas",
    29: "this user lacks an ACL on the topic",
    30: "this user lacks an ACL on the group",
    47: _FENCED,
    51: "a transaction is unfinished, as when one of its partitions has too few replicas in sync",
    53: "this user lacks an ACL on the transactional id",
    87: "the broker refused a record, as a compacted topic does when there is no key",
    90: _FENCED,
}


_unchecked_send = AIOKafkaConnection.send


def _checked_send(self: AIOKafkaConnection, request: Any, expect_response: bool = True) -> Any:
    """On a socket that has just died uvloop raises RuntimeError, which ends aiokafka's background tasks."""
    if self._writer is not None and self._writer.is_closing():
        self.close(reason=CloseReason.CONNECTION_BROKEN)
    return _unchecked_send(self, request, expect_response)


AIOKafkaConnection.send = _checked_send


class BrokerError(FraudscoreError):
    """A request failed. `code` is Kafka's error code, or None if no answer came."""

    def __init__(self, action: str, code: int | None, cause: str = "") -> None:
        if code is not None:
            cause = f"{_NAMES.get(code) or errors.for_code(code).__name__}, code {code}"
            cause = f"{_ADVICE[code]} ({cause})" if code in _ADVICE else cause
        super().__init__(f"could not {action}: {cause}")
        self.code = code

    @property
    def passing(self) -> bool:
        return self.code is None or self.code in _BUSY or self.code in _MOVED


class TopicReplacedError(FraudscoreError):
    def __init__(self, topic: str) -> None:
        super().__init__(f"topic {topic} was deleted and made anew while it was in use")


def check(action: str, *codes: int) -> None:
    """Raise for the first error. Code 55 only says that another part of the request failed."""
    if any(codes):
        raise BrokerError(action, min(filter(None, codes), key=lambda code: code == 55))


class Cluster:
    """While it is open, a name stands for one topic: the first whose id it saw."""

    def __init__(self, client: AIOKafkaClient) -> None:
        self._client = client
        self._coordinators: dict[tuple[CoordinationType, str], int] = {}
        self._topic_ids: dict[str, str | None] = {}
        self._muted_until: dict[tuple[int, Hashable], float] = {}
        self.throttles = 0  # How often a broker has said that a quota was passed.

    @classmethod
    @asynccontextmanager
    async def open(cls, options: Mapping[str, Any]) -> AsyncIterator[Self]:
        """`options` are aiokafka's keyword arguments for the brokers and security."""
        client = AIOKafkaClient(**{**options, "request_timeout_ms": REQUEST_TIMEOUT_MS})
        try:
            try:
                await client.bootstrap()
            except errors.KafkaError as error:
                raise BrokerError("reach a broker", None, type(error).__name__) from error
            cluster = cls(client)
            await cluster.retry(cluster._require_brokers)
            yield cluster
        finally:
            await client.close()

    async def _require_brokers(self) -> None:
        """A lone broker lists none while it is fenced, as after a freeze. A filled list never empties."""
        if not self._client.cluster.brokers():
            raise BrokerError("reach a broker", None, "the cluster lists none")

    async def partition_count(self, topic: str) -> int:
        """As the brokers report it now."""

        async def attempt() -> int:
            self._client.add_topic(topic)
            await self._client.force_metadata_update()
            partitions = self._client.cluster.partitions_for_topic(topic)
            if not partitions:
                raise self._unknown(topic)
            return len(partitions)

        return await self.retry(attempt)

    async def topic_id(self, topic: str) -> str | None:
        """What tells a topic from an earlier one of the same name. None where the brokers keep no ids."""
        if topic not in self._topic_ids:
            await self.identify(topic)
        return self._topic_ids[topic]

    async def identify(self, *topics: str) -> None:
        """Note these topics' ids, and raise if one is no longer the topic that it was."""

        async def attempt() -> None:
            for found in (await self.ask_any(TopicFacts(*topics))).to_object()["topics"]:
                topic, now = found["topic"], found.get("id")
                check(f"describe topic {topic}", found["error_code"])
                if self._topic_ids.setdefault(topic, now) != now:
                    raise TopicReplacedError(topic)

        await self.retry(attempt)

    def speaks(self, api_key: int, version: int) -> bool:
        """Whether a broker that has been connected to offers this version of a request."""
        offers = (connection._versions.get(api_key) for connection in self._client._conns.values())
        return any(offer and offer[1] >= version for offer in offers)

    def leader(self, topic: str, partition: int) -> int | None:
        node = self._client.cluster.leader_for_partition(TopicPartition(topic, partition))
        if node is None:
            self._client.add_topic(topic)
        return None if node == -1 else node

    def require_leader(self, topic: str, partition: int) -> int:
        node = self.leader(topic, partition)
        if node is None:
            raise self._unknown(topic)
        return node

    def _unknown(self, topic: str) -> BrokerError:
        denied = topic in self._client.cluster.unauthorized_topics
        return BrokerError(f"find the leaders of topic {topic}", 29 if denied else 3)

    async def send(self, node: int, request: Any, lane: Hashable = 0) -> Any:
        """A broker answers one connection in order, so each `lane` has its own."""
        if until := self._muted_until.get((node, lane)):
            await _sleep_until(until)
        try:
            response = await self._client.send(node, request, group=lane)
        except (errors.IncompatibleBrokerVersion, NotImplementedError) as error:
            raise FraudscoreError(
                f"the broker doesn't support {type(request).__name__}. Transactions need Kafka 2.5 or later; "
                "without them, a worker needs --guarantee at-least-once"
            ) from error
        # aiokafka raises KeyError when a request times out on a connection that it has already dropped.
        except (errors.KafkaError, KeyError) as error:
            raise BrokerError(f"reach broker {node}", None, type(error).__name__) from error
        # The broker now ignores this connection for that long, so a request sent sooner could time out.
        if throttle_ms := getattr(response, "throttle_time_ms", 0):
            self._muted_until[node, lane] = time.monotonic() + throttle_ms / 1000
            self.throttles += 1
            if self.throttles == 1:
                log.warning("broker %d is slowing this client down, because it has passed a quota", node)
        return response

    async def await_quota(self, lane: Hashable) -> None:
        """Wait until every broker would take a request on this lane."""
        if muted := [until for (_, its), until in self._muted_until.items() if its == lane]:
            await _sleep_until(max(muted))

    async def ask_any(self, request: Any) -> Any:
        return await self.send(self._client.get_random_node(), request)

    async def ask_coordinator(self, kind: CoordinationType, key: str, request: Any) -> Any:
        if (kind, key) not in self._coordinators:
            try:
                self._coordinators[kind, key] = await self._client.coordinator_lookup(kind, key)
            except (errors.KafkaError, KeyError) as error:
                code = getattr(error, "errno", None)
                raise BrokerError(f"find the coordinator of {key}", code, type(error).__name__) from error
        return await self.send(self._coordinators[kind, key], request, kind.name)

    def refresh_soon(self) -> None:
        self._client.force_metadata_update()

    async def refresh(self) -> None:
        self._coordinators.clear()
        await self._client.force_metadata_update()

    async def retry[T](self, attempt: Callable[[], Awaitable[T]]) -> T:
        """The first pauses are short, because a coordinator is busy for a moment after every commit."""
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.001
        while True:
            try:
                return await attempt()
            except BrokerError as error:
                if not error.passing or time.monotonic() > deadline:
                    raise
                if error.code not in _BUSY:
                    await self.refresh()
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.5)


async def _sleep_until(moment: float) -> None:
    if (seconds := moment - time.monotonic()) > 0:
        await asyncio.sleep(seconds)
