"""Requests that aiokafka lacks, to fence (KIP-447) and describe transactions and topics, and a faster one.

These classes extend aiokafka's protocol layer, which is not a public interface.
"""

import struct
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.commit import OffsetFetchRequest_v3
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.produce import ProduceRequest_v3, ProduceRequest_v7
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    String,
)

_ALL_REPLICAS = -1
_TEXT = CompactString("utf-8")


def _topics(*partition: tuple[str, Any]) -> tuple[str, Any]:
    partitions = CompactArray(("partition", Int32), *partition, tagged_fields=())
    return "topics", CompactArray(("topic", _TEXT), ("partitions", partitions), tagged_fields=())


_OFFSET = ("offset", Int64), ("leader_epoch", Int32), ("metadata", _TEXT)


class _TxnOffsetCommitResponse(Response):
    API_KEY, API_VERSION = 28, 3
    SCHEMA = Schema(("throttle_time_ms", Int32), _topics(("error_code", Int16)), tagged_fields=())


class _TxnOffsetCommit(RequestStruct):
    API_KEY, API_VERSION = 28, 3
    RESPONSE_TYPE = _TxnOffsetCommitResponse
    SCHEMA = Schema(
        ("transactional_id", _TEXT),
        ("group", _TEXT),
        ("producer_id", Int64),
        ("producer_epoch", Int16),
        ("generation", Int32),
        ("member", _TEXT),
        ("instance", _TEXT),
        _topics(*_OFFSET),
        tagged_fields=(),
    )


class FencedOffsetCommit(Request[_TxnOffsetCommit]):
    """Adds offsets to a transaction, unless the group has moved past this generation."""

    API_KEY = 28

    def __init__(
        self, transaction: str, producer: int, epoch: int, group: str, generation: int, member: str,
        topics: list[tuple[str, list[tuple[int, int, str]]]],
    ) -> None:  # fmt: skip
        offsets = [
            (topic, [(partition, offset, -1, note) for partition, offset, note in partitions])
            for topic, partitions in topics
        ]
        self._fields = transaction, group, producer, epoch, generation, member, None, offsets

    def build(self, request_struct_class: type[RequestStruct]) -> RequestStruct:
        return request_struct_class(*self._fields)


class _OffsetFetchResponse(Response):
    API_KEY, API_VERSION = 9, 7
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        _topics(*_OFFSET, ("error_code", Int16)),
        ("error_code", Int16),
        tagged_fields=(),
    )


class _OffsetFetch(RequestStruct):
    API_KEY, API_VERSION = 9, 7
    RESPONSE_TYPE = _OffsetFetchResponse
    SCHEMA = Schema(
        ("group", _TEXT),
        ("topics", CompactArray(("topic", _TEXT), ("partitions", CompactArray(Int32)), tagged_fields=())),
        ("require_stable", Boolean),
        tagged_fields=(),
    )


class StableOffsetFetch(Request[OffsetFetchRequest_v3 | _OffsetFetch]):
    """Reads a group's offsets. With `stable`, it is refused while a transaction could still move them.

    Version 3 serves the embedded broker, which has no pending offsets.
    """

    API_KEY = 9

    def __init__(self, group: str, topic: str, partitions: list[int], stable: bool) -> None:
        self._group, self._topic, self._partitions, self._stable = group, topic, partitions, stable

    def build(self, request_struct_class: type[RequestStruct]) -> RequestStruct:
        if request_struct_class is _OffsetFetch:
            return _OffsetFetch(self._group, [(self._topic, self._partitions)], self._stable)
        return request_struct_class(self._group, [(self._topic, self._partitions)])


class _DescribeTransactionsResponse(Response):
    API_KEY, API_VERSION = 65, 0
    # What follows the first transaction's state is left unread.
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("transactions", CompactArray(("error_code", Int16), ("transactional_id", _TEXT), ("state", _TEXT))),
    )


class _DescribeTransactions(RequestStruct):
    API_KEY, API_VERSION = 65, 0
    RESPONSE_TYPE = _DescribeTransactionsResponse
    SCHEMA = Schema(("transactional_ids", CompactArray(_TEXT)), tagged_fields=())


class TransactionState(Request[_DescribeTransactions]):
    """Asks how far one transactional id's latest transaction has come. It needs Kafka 3.0."""

    API_KEY = 65

    def __init__(self, transaction: str) -> None:
        self._transaction = transaction

    def build(self, request_struct_class: type[RequestStruct]) -> RequestStruct:
        return request_struct_class([self._transaction])


_UUID = ("id_high", Int64), ("id_low", Int64)
_PARTITION = (
    ("error_code", Int16),
    ("partition", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    *((name, CompactArray(Int32)) for name in ("replicas", "in_sync", "offline")),
)
_TOPIC = (
    ("error_code", Int16),
    ("topic", _TEXT),
    *_UUID,
    ("internal", Boolean),
    ("partitions", CompactArray(*_PARTITION, tagged_fields=())),
    ("operations", Int32),
)


class _MetadataResponse(Response):
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "brokers",
            CompactArray(
                ("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), tagged_fields=()
            ),
        ),
        ("cluster", _TEXT),
        ("controller", Int32),
        ("topics", CompactArray(*_TOPIC, tagged_fields=())),  # What follows is left unread.
    )


class _Metadata(RequestStruct):
    API_KEY, API_VERSION = 3, 10
    RESPONSE_TYPE = _MetadataResponse
    SCHEMA = Schema(
        ("topics", CompactArray(*_UUID, ("topic", _TEXT), tagged_fields=())),
        ("create", Boolean),
        ("cluster_operations", Boolean),
        ("topic_operations", Boolean),
        tagged_fields=(),
    )


class TopicFacts(Request[MetadataRequest_v4 | _Metadata]):
    """Asks for topics' ids and leaders. Version 4, for Kafka before 2.8, has no ids or epochs."""

    API_KEY = 3

    def __init__(self, *topics: str) -> None:
        self._topics = topics

    def build(self, request_struct_class: type[RequestStruct]) -> RequestStruct:
        if request_struct_class is _Metadata:
            return _Metadata([(0, 0, topic) for topic in self._topics], False, False, False)
        return request_struct_class(self._topics, False)


class _JoinedOnce:
    """aiokafka's encoder copies the batches again at each of the six levels that they are nested in."""

    transactional_id: str | None
    required_acks: int
    timeout: int
    topics: list[tuple[str, list[tuple[int, bytes]]]]

    def encode(self) -> bytes:
        text = String("utf-8").encode
        parts = [
            text(self.transactional_id),
            struct.pack(">hii", self.required_acks, self.timeout, len(self.topics)),
        ]
        for topic, partitions in self.topics:
            parts += text(topic), struct.pack(">i", len(partitions))
            for partition, data in partitions:
                parts += struct.pack(">ii", partition, len(data)), data
        return b"".join(parts)


class _Produce3(_JoinedOnce, ProduceRequest_v3):
    pass


class _Produce7(_JoinedOnce, ProduceRequest_v7):
    pass


class Produce(Request[_Produce3 | _Produce7]):
    """Answered once every replica in sync has the batches."""

    API_KEY = 0

    def __init__(
        self, transaction: str | None, timeout_ms: int, topics: list[tuple[str, list[tuple[int, bytes]]]]
    ) -> None:
        self._fields = transaction, _ALL_REPLICAS, timeout_ms, topics

    def build(self, request_struct_class: type[RequestStruct]) -> RequestStruct:
        return request_struct_class(*self._fields)
