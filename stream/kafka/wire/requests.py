"""Requests about transactions that aiokafka lacks: to fence them (KIP-447), and to describe them.

These classes extend aiokafka's protocol layer, which is not a public interface.
"""

from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.commit import OffsetFetchRequest_v3
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema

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
